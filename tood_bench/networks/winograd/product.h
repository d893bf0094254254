// Products of small matrices whose sizes are known when compiling.
#pragma once
#include <algorithm>

#include "transforms.h"

// A matrix is stored as panels of 16 columns, so that a product reads each panel from end to end.
constexpr int PANEL = 2 * LANES;
constexpr int place(int rows, int row, int column) { return (column / PANEL * rows + row) * PANEL + column % PANEL; }

// Asks for maps a little at a time, so that they arrive from memory while the products keep the core busy.
template <int MAPS>
struct Prefetch {
    const float* maps[MAPS];
    long step, offset = 0;

    void operator()() {
        UNROLLED for (const float* map : maps) __builtin_prefetch(map + offset, 0, 2);
        offset += step;
    }
};

// result = left × right, or with GATHERS, result += leftᵀ × right.
template <int ROWS, int DEPTH, int COLUMNS, bool GATHERS>
class Product {
    static constexpr int HEIGHT = 4, WIDTH = std::min(COLUMNS, PANEL) / LANES;
    static constexpr int RUN = std::clamp(COLUMNS / 4, 4, std::min(DEPTH, PANEL));

    static constexpr int left_at(int row, int k) { return GATHERS ? place(DEPTH, k, row) : place(ROWS, row, k); }

    template <class Task>
    static void fill_block(const float* left, float* right, float* result, Task& meanwhile) {
        Vector sums[HEIGHT][WIDTH];
        UNROLLED for (int i = 0; i < HEIGHT; i++)
            UNROLLED for (int j = 0; j < WIDTH; j++)
                sums[i][j] = GATHERS ? vector_at(result + i * PANEL + j * LANES) : Vector{};
        ROLLED for (unsigned start = 0; start < DEPTH; start += RUN) {
            meanwhile();
            const float* factors = left + (GATHERS ? start * PANEL : start / PANEL * ROWS * PANEL + start % PANEL);
            ROLLED for (int step = 0; step < RUN / 4; step++, factors += left_at(0, 4), right += 4 * PANEL)
                UNROLLED for (int k = 0; k < 4; k++) {
                    Vector row[WIDTH];
                    UNROLLED for (int j = 0; j < WIDTH; j++) row[j] = in_register(vector_at(right + k * PANEL + j * LANES));
                    UNROLLED for (int i = 0; i < HEIGHT; i++)
                        UNROLLED for (int j = 0; j < WIDTH; j++) sums[i][j] += factors[left_at(i, k)] * row[j];
                }
        }
        UNROLLED for (int i = 0; i < HEIGHT; i++)
            UNROLLED for (int j = 0; j < WIDTH; j++) vector_at(result + i * PANEL + j * LANES) = sums[i][j];
    }

  public:
    // How often a product calls `meanwhile`.
    static constexpr int PAUSES = ROWS / HEIGHT * COLUMNS / (WIDTH * LANES) * DEPTH / RUN;

    template <class Task>
    static void run(const float* left, float* right, float* result, Task& meanwhile) {
        ROLLED for (int column = 0; column < COLUMNS; column += PANEL)
            ROLLED for (int row = 0; row < ROWS; row += HEIGHT, result += HEIGHT * PANEL)
                fill_block(left + left_at(row, 0), right + column * DEPTH, result, meanwhile);
    }
};
