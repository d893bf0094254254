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

// Left to itself, g++ reorders these until it runs out of registers.
inline void add_product(Vector& sum, Vector left, Vector right) {
#ifdef __FMA__
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
#else
    sum += left * right;
#endif
}

// result = left × right, or with GATHERS, result += leftᵀ × right.
template <int ROWS, int DEPTH, int COLUMNS, bool GATHERS>
class Product {
    static constexpr int WIDTH = std::min(COLUMNS, PANEL) / LANES;
    static constexpr int RUN = std::clamp(COLUMNS / 4, 4, std::min(DEPTH, PANEL));
    // Deep products are faster in blocks of 6, 5 and 5 rows than in blocks of 4.
    static constexpr bool IS_TALL = DEPTH >= 64;

    static constexpr int left_at(int row, int k) { return GATHERS ? place(DEPTH, k, row) : place(ROWS, row, k); }

    template <int HEIGHT, class Task>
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
                    UNROLLED for (int j = 0; j < WIDTH; j++)
                        row[j] = in_register(vector_at(right + k * PANEL + j * LANES));
                    UNROLLED for (int i = 0; i < HEIGHT; i++) {
                        const Vector factor = factors[left_at(i, k)] - Vector{};
                        UNROLLED for (int j = 0; j < WIDTH; j++) add_product(sums[i][j], factor, row[j]);
                    }
                }
        }
        UNROLLED for (int i = 0; i < HEIGHT; i++)
            UNROLLED for (int j = 0; j < WIDTH; j++) vector_at(result + i * PANEL + j * LANES) = sums[i][j];
    }

  public:
    // How often a product calls `meanwhile`.
    static constexpr int PAUSES = ROWS / PANEL * (IS_TALL ? 3 : 4) * COLUMNS / (WIDTH * LANES) * DEPTH / RUN;

    template <class Task>
    static void run(const float* left, float* right, float* result, Task& meanwhile) {
        ROLLED for (int column = 0; column < COLUMNS; column += PANEL, right += PANEL * DEPTH)
            ROLLED for (int top = 0; top < ROWS; top += PANEL, result += PANEL * PANEL) {
                constexpr int FIRST = IS_TALL ? 6 : 0, HEIGHT = IS_TALL ? 5 : 4;
                const float* rows = left + left_at(top, 0);
                if (IS_TALL) fill_block<6>(rows, right, result, meanwhile);
                ROLLED for (int row = FIRST; row < PANEL; row += HEIGHT)
                    fill_block<HEIGHT>(rows + row * left_at(1, 0), right, result + row * PANEL, meanwhile);
            }
    }
};
