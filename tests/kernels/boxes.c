/* The kernels that hold one box against many, against box_overlap(). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "best_isa.h"
#include "common/boxes_kernels.h"

/* Past the first look at the answer, and every tail. */
enum { MAX_BOXES = 100 };

static float random_float(void)
{
    return (float)g_random_double();
}

static Box random_box(void)
{
    return box_from_corners(random_float(), random_float(), random_float(), random_float());
}

static void check_kernels(const BoxKernels *kernels, size_t n, bool is_gaussian)
{
    g_autofree float *room = g_new(float, BOX_ROOM *n);
    BoxColumns columns = {room, room + n, room + 2 * n, room + 3 * n, room + 4 * n, n, 0};
    BoxDecay rule = {.is_gaussian = is_gaussian, .sigma = 2};
    float *theirs = room + 5 * n, most = 0, found;
    double squares = 0, factor = 1;
    Box box = random_box();

    for (size_t i = 0; i < n; i++) {
        Box other = random_box();
        float overlap = box_overlap(box, other);

        columns.x_min[i] = other.x_min, columns.y_min[i] = other.y_min;
        columns.x_max[i] = other.x_max, columns.y_max[i] = other.y_max;
        columns.area[i] = box_area_with(other, 0);
        theirs[i] = random_float() / 4;
        most = MAX(most, overlap);
        squares += i >= n / 3 ? overlap * overlap : 0;
        factor = fmin(factor, is_gaussian ? exp(2.0 * (theirs[i] * theirs[i] - overlap * overlap))
                                          : (1 - overlap) / (1 - theirs[i]));
    }
    assert_float_equal(kernels->max_overlap(&columns, box, 1), most, 1e-6);
    assert_int_equal(kernels->max_overlap(&columns, box, 0.3F) > 0.3F, most > 0.3F);
    assert_float_equal(kernels->sum_squares(&columns, n / 3, box), squares, 1e-5);
    assert_float_equal(kernels->decay(&columns, theirs, &rule, box, &found), factor, 1e-6);
    assert_float_equal(found, most, 1e-6);
}

static void kernels_match_plain_overlaps_at_every_tail(void **state)
{
    (void)state;
    g_random_set_seed(1);
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (size_t n = 1; n <= MAX_BOXES; n++) {
            check_kernels(box_kernels(isa), n, false);
            check_kernels(box_kernels(isa), n, true);
        }
}

static void a_box_with_crossed_ends_overlaps_by_its_margin(void **state)
{
    float x_min = 4, x_max = 5, y_min = 0, y_max = 0, area = 2;
    BoxColumns columns = {.n_boxes = 1,
                          .x_min = &x_min,
                          .x_max = &x_max,
                          .y_min = &y_min,
                          .y_max = &y_max,
                          .area = &area,
                          .margin = 1};
    Box crossed = {.x_min = 4.75F, .x_max = 4.25F};

    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        assert_float_equal(box_kernels(isa)->max_overlap(&columns, crossed, 1), 0.25, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_match_plain_overlaps_at_every_tail),
        cmocka_unit_test(a_box_with_crossed_ends_overlaps_by_its_margin),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
