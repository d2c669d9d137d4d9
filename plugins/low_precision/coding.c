/* The options of `quantize`, and how a range becomes integers. */
#include "common/convert.h"
#include "common/words.h"
#include "low_precision/quantize.h"

static bool suits(const TenonNode *node, int key)
{
    return key == CHOSEN_FLOAT || role_of(node) != NO_LAYER;
}

TenonStatus settings_read(const Walk *walk, const char *const *options, Settings *out_settings)
{
    static const TenonDType dtypes[] = {TENON_U8, TENON_I8, TENON_U16, TENON_I16};
    const TenonGraph *graph = walk->graph;
    int type, symmetric, per_tensor, reduces, powers;

    TENON_TRY(option_choose(graph, options, "activations", "uint8|int8|uint16|int16", &type));
    TENON_TRY(option_choose(graph, options, "symmetric", "off|on", &symmetric));
    TENON_TRY(option_choose(graph, options, "per_channel", "on|off", &per_tensor));
    TENON_TRY(option_choose(graph, options, "reduce_range", "off|on", &reduces));
    TENON_TRY(option_choose(graph, options, "power_of_two", "off|activations|all", &powers));
    *out_settings = (Settings){
        .dtype = dtypes[type],
        .wide_dtype = tenon_dtype_in(dtypes[type], TENON_SIGNED) ? TENON_I16 : TENON_U16,
        .is_symmetric = symmetric,
        .is_per_channel = !per_tensor,
        .reduces_range = reduces,
        .powers = (Powers)powers,
    };
    return nodes_choose(walk, options, "float|int16", suits, &out_settings->chosen);
}

void settings_clear(Settings *settings)
{
    g_clear_pointer(&settings->chosen, g_hash_table_unref);
}

float power_of_two_above(float scale)
{
    int exponent;

    return frexpf(scale, &exponent) == 0.5F ? scale : ldexpf(1, exponent);
}

/* Zero always has a code of its own, since padding is zero. */
Coding coding_for(const Settings *settings, TenonDType dtype, Range range)
{
    double lowest, highest, min = MIN(range.min, 0), max = MAX(range.max, 0);

    convert_range(dtype, &lowest, &highest);

    double middle = ceil((lowest + highest) / 2);
    float scale = (float)(settings->is_symmetric ? range_magnitude(range) / (highest - middle)
                                                 : (max - min) / (highest - lowest));

    if (settings->powers != POWERS_NOWHERE)
        scale = power_of_two_above(scale);
    return (Coding){dtype, scale,
                    (int)(settings->is_symmetric ? middle : nearbyint(lowest - min / scale))};
}

Range coding_range(Coding coding)
{
    double lowest, highest;

    convert_range(coding.dtype, &lowest, &highest);
    return (Range){(float)(lowest - coding.zero_point) * coding.scale,
                   (float)(highest - coding.zero_point) * coding.scale};
}
