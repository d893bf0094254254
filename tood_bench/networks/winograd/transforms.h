// Winograd's minimal filtering F(8, 3) (Lavin and Gray 2016): outputs = Aᵀ (G weights ⊙ Bᵀ inputs). On both axes, it
// gives an 8 × 8 tile for 100 products in place of 576. The backward pass uses the transposes A, Gᵀ and B.
#pragma once
#include <array>

#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")

// Eight neighbouring channels of one pixel.
constexpr int LANES = 8;
typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
inline Vector& vector_at(float* first) { return *reinterpret_cast<Vector*>(first); }

// Without this, g++ reads a value from memory again at each use, and loads are scarcer than arithmetic.
inline Vector in_register(Vector value) {
#ifdef __AVX__
    asm("" : "+x"(value));
#endif
    return value;
}

template <int N>
using Line = std::array<Vector, N>;

constexpr int TILE = 8, SPAN = TILE + 2, POINTS = SPAN * SPAN;

// A line's points are 0, then +ROOT[j] and -ROOT[j] for each j, then infinity. Pairs of reciprocals keep the rounding
// error small, and make the polynomials palindromes, which saves products.
constexpr double ROOT[4] = {1.25, 1 / 1.25, 2.25, 1 / 2.25};
constexpr double square(int j) { return ROOT[j] * ROOT[j]; }
constexpr double pair_sum(int j) { return square(j) + square(j ^ 1); }
constexpr double lagrange(int j) {
    const double own = square(j);
    return 1 / (2 * own * (own - square(j ^ 1)) * (own - square(j ^ 2)) * (own - square(j ^ 3)));
}
constexpr float P[4] = {ROOT[0], ROOT[1], ROOT[2], ROOT[3]}, Q[4] = {square(0), square(1), square(2), square(3)};
constexpr float LAGRANGE[4] = {lagrange(0), lagrange(1), lagrange(2), lagrange(3)};
constexpr float OTHER_PAIR[2] = {pair_sum(2), pair_sum(0)};
constexpr float OUTER = pair_sum(0) + pair_sum(2), MIDDLE = 2 + pair_sum(0) * pair_sum(2);

struct Inputs {
    static constexpr int SIZE = SPAN;

    static Line<SPAN> to_points(const Line<SIZE>& d) {
        Line<SPAN> v;
        v[0] = (d[0] + d[8]) - OUTER * (d[2] + d[6]) + MIDDLE * d[4];
        v[9] = (d[1] + d[9]) - OUTER * (d[3] + d[7]) + MIDDLE * d[5];
        UNROLLED for (int pair = 0; pair < 2; pair++) {
            Line<4> t;
            UNROLLED for (int i = 0; i < 4; i++) t[i] = (d[i + 1] + d[i + 5]) - OTHER_PAIR[pair] * d[i + 3];
            UNROLLED for (int j = 2 * pair; j < 2 * pair + 2; j++) {
                const Vector odd = t[2] - Q[j ^ 1] * t[0], even = t[3] - Q[j ^ 1] * t[1];
                v[2 * j + 1] = even + P[j] * odd;
                v[2 * j + 2] = even - P[j] * odd;
            }
        }
        return v;
    }

    static Line<SIZE> from_points(const Line<SPAN>& v) {
        Line<4> t[2];
        UNROLLED for (int pair = 0; pair < 2; pair++) {
            const int j = 2 * pair, k = j + 1;
            const Vector even_j = v[2 * j + 1] + v[2 * j + 2], odd_j = v[2 * j + 1] - v[2 * j + 2];
            const Vector even_k = v[2 * k + 1] + v[2 * k + 2], odd_k = v[2 * k + 1] - v[2 * k + 2];
            t[pair] = {-P[k] * odd_j - P[j] * odd_k, -Q[k] * even_j - Q[j] * even_k, P[j] * odd_j + P[k] * odd_k,
                       even_j + even_k};
        }
        Line<4> both, middle;
        UNROLLED for (int i = 0; i < 4; i++) {
            both[i] = t[0][i] + t[1][i];
            middle[i] = OTHER_PAIR[0] * t[0][i] + OTHER_PAIR[1] * t[1][i];
        }
        return {v[0],
                both[0] + v[9],
                both[1] - OUTER * v[0],
                both[2] - middle[0] - OUTER * v[9],
                both[3] - middle[1] + MIDDLE * v[0],
                both[0] - middle[2] + MIDDLE * v[9],
                both[1] - middle[3] - OUTER * v[0],
                both[2] - OUTER * v[9],
                both[3] + v[0],
                v[9]};
    }
};

struct Outputs {
    static constexpr int SIZE = TILE;

    static Line<SPAN> to_points(const Line<SIZE>& y) {
        Line<SPAN> v;
        v[0] = y[0], v[9] = y[7];
        UNROLLED for (int j = 0; j < 4; j++) {
            const Vector even = y[0] + Q[j] * (y[2] + Q[j] * (y[4] + Q[j] * y[6]));
            const Vector odd = y[1] + Q[j] * (y[3] + Q[j] * (y[5] + Q[j] * y[7]));
            v[2 * j + 1] = even + P[j] * odd;
            v[2 * j + 2] = even - P[j] * odd;
        }
        return v;
    }

    static Line<SIZE> from_points(const Line<SPAN>& v) {
        Line<SIZE> y;
        UNROLLED for (int j = 0; j < 4; j++) {
            const Vector parts[2] = {v[2 * j + 1] + v[2 * j + 2], v[2 * j + 1] - v[2 * j + 2]};
            double power = 1;
            UNROLLED for (int k = 0; k < SIZE; k++, power *= ROOT[j])
                y[k] = j ? y[k] + float(power) * parts[k % 2] : float(power) * parts[k % 2];
        }
        y[0] += v[0], y[7] += v[9];
        return y;
    }
};

struct Weights {
    static constexpr int SIZE = 3;

    static Line<SPAN> to_points(const Line<SIZE>& g) {
        Line<SPAN> v;
        v[0] = g[0], v[9] = g[2];
        UNROLLED for (int j = 0; j < 4; j++) {
            const Vector even = LAGRANGE[j] * (g[0] + Q[j] * g[2]);
            v[2 * j + 1] = even + LAGRANGE[j] * P[j] * g[1];
            v[2 * j + 2] = even - LAGRANGE[j] * P[j] * g[1];
        }
        return v;
    }

    static Line<SIZE> from_points(const Line<SPAN>& v) {
        Line<SIZE> g = {v[0], Vector{}, v[9]};
        UNROLLED for (int j = 0; j < 4; j++) {
            const Vector even = v[2 * j + 1] + v[2 * j + 2];
            g[0] += LAGRANGE[j] * even;
            g[1] += LAGRANGE[j] * P[j] * (v[2 * j + 1] - v[2 * j + 2]);
            g[2] += LAGRANGE[j] * Q[j] * even;
        }
        return g;
    }
};

// Both axes. `read(y, x)` gives a pixel, and the points land STRIDE floats apart.
template <class Kind, int STRIDE, class Read>
inline void to_points(Read read, float* points) {
    Line<SPAN> rows[Kind::SIZE];
    for (int y = 0; y < Kind::SIZE; y++) {
        Line<Kind::SIZE> row;
        UNROLLED for (int x = 0; x < Kind::SIZE; x++) row[x] = in_register(read(y, x));
        const auto done = Kind::to_points(row);
        UNROLLED for (int x = 0; x < SPAN; x++) rows[y][x] = done[x];
    }
    for (int x = 0; x < SPAN; x++) {
        Line<Kind::SIZE> column;
        UNROLLED for (int y = 0; y < Kind::SIZE; y++) column[y] = in_register(rows[y][x]);
        const auto done = Kind::to_points(column);
        UNROLLED for (int y = 0; y < SPAN; y++) vector_at(points + (x * SPAN + y) * STRIDE) = done[y];
    }
}

template <class Kind, int STRIDE, class Write>
inline void from_points(float* points, Write write) {
    Line<SPAN> rows[Kind::SIZE];
    for (int x = 0; x < SPAN; x++) {
        Line<SPAN> column;
        UNROLLED for (int y = 0; y < SPAN; y++) column[y] = in_register(vector_at(points + (x * SPAN + y) * STRIDE));
        const auto done = Kind::from_points(column);
        UNROLLED for (int y = 0; y < Kind::SIZE; y++) rows[y][x] = done[y];
    }
    for (int y = 0; y < Kind::SIZE; y++) {
        Line<SPAN> row;
        UNROLLED for (int x = 0; x < SPAN; x++) row[x] = in_register(rows[y][x]);
        const auto done = Kind::from_points(row);
        UNROLLED for (int x = 0; x < Kind::SIZE; x++) write(y, x, done[x]);
    }
}
