/* The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), each as one step down the columns and
 * the same step along the rows.
 *
 * F(2) interpolates at 0, 1, -1 and infinity; F(4) at 0, P, -P, Q, -Q and infinity. This P and Q
 * lose less to rounding than the usual 1 and 2, and their powers are exact. */
#include "std_ops/dense/winograd_kernels.h"

#include "common/util.h"
#include "std_ops/dense/epilogue_vf32.h"

#define P 0.625F
#define Q 1.5F

typedef vf32 Line[WINOGRAD_MAX_SIDE];

/* Three taps to size + 2 points. */
SPECIALISED void weights_step(size_t size, const Line g, Line out)
{
    if (size == 2) {
        out[0] = -g[0];
        out[1] = (g[0] + g[2] + g[1]) * 0.5F;
        out[2] = (g[0] + g[2] - g[1]) * 0.5F;
        out[3] = g[2];
        return;
    }
    out[0] = g[0] * (1 / (P * P * Q * Q));
    out[1] = (g[0] + P * P * g[2] + P * g[1]) * (1 / (2 * P * P * (P * P - Q * Q)));
    out[2] = (g[0] + P * P * g[2] - P * g[1]) * (1 / (2 * P * P * (P * P - Q * Q)));
    out[3] = (g[0] + Q * Q * g[2] + Q * g[1]) * (1 / (2 * Q * Q * (Q * Q - P * P)));
    out[4] = (g[0] + Q * Q * g[2] - Q * g[1]) * (1 / (2 * Q * Q * (Q * Q - P * P)));
    out[5] = g[2];
}

/* size + 2 inputs to as many points. */
SPECIALISED void input_step(size_t size, const Line d, Line out)
{
    if (size == 2) {
        out[0] = d[2] - d[0];
        out[1] = d[2] + d[1];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
        return;
    }

    vf32 p_even = d[4] - Q * Q * d[2], p_odd = d[3] - Q * Q * d[1];
    vf32 q_even = d[4] - P * P * d[2], q_odd = d[3] - P * P * d[1];

    out[0] = d[4] - (P * P + Q * Q) * d[2] + P * P * Q * Q * d[0];
    out[1] = p_even + P * p_odd;
    out[2] = p_even - P * p_odd;
    out[3] = q_even + Q * q_odd;
    out[4] = q_even - Q * q_odd;
    out[5] = d[5] - (P * P + Q * Q) * d[3] + P * P * Q * Q * d[1];
}

/* size + 2 points to @size outputs. */
SPECIALISED void output_step(size_t size, const Line m, Line out)
{
    vf32 p_even = m[1] + m[2], p_odd = m[1] - m[2];

    if (size == 2) {
        out[0] = m[0] + p_even;
        out[1] = p_odd + m[3];
        return;
    }

    vf32 q_even = m[3] + m[4], q_odd = m[3] - m[4];

    out[0] = m[0] + p_even + q_even;
    out[1] = P * p_odd + Q * q_odd;
    out[2] = P * P * p_even + Q * Q * q_even;
    out[3] = m[5] + P * P * P * p_odd + Q * Q * Q * q_odd;
}

static void transform_weights(size_t size, size_t length, float *weights)
{
    for (float *at = weights; at < weights + length; at += VF32_LANES) {
        Line taps, columns[3], points;

        for (size_t j = 0; j < 3; j++) {
            for (size_t i = 0; i < 3; i++)
                taps[i] = vf32_load(at + (i * 3 + j) * length);
            weights_step(size, taps, columns[j]);
        }
        for (size_t i = 0; i < size + 2; i++) {
            weights_step(size, (Line){columns[0][i], columns[1][i], columns[2][i]}, points);
            for (size_t j = 0; j < size + 2; j++)
                vf32_store(at + (i * (size + 2) + j) * length, points[j]);
        }
    }
}

SPECIALISED bool is_inside(const WinogradTile *tile, size_t row, size_t column)
{
    return row >= tile->row_begin && row < tile->row_end && column >= tile->column_begin &&
           column < tile->column_end;
}

SPECIALISED size_t pixel_of(const WinogradTile *tile, size_t row, size_t column)
{
    return (size_t)tile->corner + row * tile->width + column;
}

SPECIALISED void input_lanes(const WinogradTile *patch, size_t size, const float *x, float *points)
{
    Line line, columns[WINOGRAD_MAX_SIDE], row;

    UNROLLED_FOR (j, size + 2) {
        UNROLLED_FOR (i, size + 2)
            line[i] = is_inside(patch, i, j) ? vf32_load(x + pixel_of(patch, i, j) * patch->pitch)
                                             : (vf32){0};
        input_step(size, line, columns[j]);
    }
    UNROLLED_FOR (i, size + 2) {
        UNROLLED_FOR (j, size + 2)
            line[j] = columns[j][i];
        input_step(size, line, row);
        UNROLLED_FOR (j, size + 2) {
            vf32_store(points, row[j]);
            points += patch->point_stride;
        }
    }
}

SPECIALISED void output_lanes(const WinogradTile *tile, size_t size, const float *points,
                              const Epilogue *epilogue, float *y, size_t channel, size_t n_lanes)
{
    Line line, rows[WINOGRAD_MAX_SIDE], column;

    UNROLLED_FOR (i, size + 2) {
        UNROLLED_FOR (j, size + 2) {
            line[j] = lanes_load_f32(points + channel, n_lanes);
            points += tile->point_stride;
        }
        output_step(size, line, rows[i]);
    }
    UNROLLED_FOR (j, size) {
        UNROLLED_FOR (i, size + 2)
            line[i] = rows[i][j];
        output_step(size, line, column);
        UNROLLED_FOR (i, size)
            if (is_inside(tile, i, j))
                finish_lanes(epilogue, column[i], pixel_of(tile, i, j), channel, n_lanes, y,
                             tile->pitch);
    }
}

static void transform_input(const WinogradTile *patch, const float *x, float *points)
{
    const WinogradTile copy = *patch; /* which no store can change */

    for (size_t c = 0; c < copy.n_channels; c += VF32_LANES) {
        /* The last vector steps back rather than run over the end. */
        size_t at = MIN(c, copy.n_channels - VF32_LANES);

        if (copy.size == 2)
            input_lanes(&copy, 2, x + at, points + at);
        else
            input_lanes(&copy, 4, x + at, points + at);
    }
}

static void output_tail(const WinogradTile *tile, const float *points, const Epilogue *epilogue,
                        float *y, size_t channel)
{
    if (tile->size == 2)
        output_lanes(tile, 2, points, epilogue, y, channel, tile->n_channels % VF32_LANES);
    else
        output_lanes(tile, 4, points, epilogue, y, channel, tile->n_channels % VF32_LANES);
}

static void transform_output(const WinogradTile *tile, const float *points,
                             const Epilogue *epilogue, float *y)
{
    const WinogradTile copy = *tile;
    const Epilogue steps = *epilogue;

    for (size_t c = 0; c < copy.n_channels; c += VF32_LANES) {
        if (copy.n_channels - c < VF32_LANES)
            output_tail(tile, points, epilogue, y, c);
        else if (copy.size == 2)
            output_lanes(&copy, 2, points, &steps, y, c, VF32_LANES);
        else
            output_lanes(&copy, 4, points, &steps, y, c, VF32_LANES);
    }
}

const WinogradKernels ISA_NAME(winograd_kernels) = {transform_weights, transform_input,
                                                    transform_output};
