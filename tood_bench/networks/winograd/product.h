// Products of small matrices whose sizes are known when compiling.
#pragma once
#include <algorithm>

#include "transforms.h"

// As many sums as fit in registers.
template <int ROWS, int DEPTH, int COLUMNS, int ROW_STEP, int DEPTH_STEP, bool ADDS>
inline void multiply_block(const float* left, float* right, float* result) {
    constexpr int WIDTH = std::min(2, COLUMNS / LANES);
    Vector sums[ROWS][WIDTH];
    UNROLLED for (int i = 0; i < ROWS; i++)
        UNROLLED for (int j = 0; j < WIDTH; j++)
            sums[i][j] = ADDS ? vector_at(result + i * COLUMNS + j * LANES) : Vector{};
#pragma GCC unroll 4
    for (int k = 0; k < DEPTH; k++)
        UNROLLED for (int i = 0; i < ROWS; i++)
            UNROLLED for (int j = 0; j < WIDTH; j++)
                sums[i][j] += left[i * ROW_STEP + k * DEPTH_STEP] * vector_at(right + k * COLUMNS + j * LANES);
    UNROLLED for (int i = 0; i < ROWS; i++)
        UNROLLED for (int j = 0; j < WIDTH; j++) vector_at(result + i * COLUMNS + j * LANES) = sums[i][j];
}

// result = left × right, or with GATHERS, result += leftᵀ × right. `meanwhile` is called between blocks.
template <int ROWS, int DEPTH, int COLUMNS, bool GATHERS, class Task>
inline void multiply(const float* left, float* right, float* result, Task meanwhile) {
    static_assert(ROWS % 16 == 0);
    constexpr int ROW_STEP = GATHERS ? 1 : DEPTH, DEPTH_STEP = GATHERS ? ROWS : 1;
    for (int row = 0; row < ROWS; row += 16)
        for (int column = 0; column < COLUMNS; column += 2 * LANES) {
            const float* rows = left + row * ROW_STEP;
            float* block = result + row * COLUMNS + column;
            meanwhile(DEPTH);
            multiply_block<6, DEPTH, COLUMNS, ROW_STEP, DEPTH_STEP, GATHERS>(rows, right + column, block);
            for (int i = 6; i < 16; i += 5) {
                meanwhile(DEPTH);
                multiply_block<5, DEPTH, COLUMNS, ROW_STEP, DEPTH_STEP, GATHERS>(rows + i * ROW_STEP, right + column,
                                                                                 block + i * COLUMNS);
            }
        }
}
