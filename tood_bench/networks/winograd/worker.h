// One thread's share of a layer. Batch norm, the shortcut and ReLU happen on an image's way into or out of the
// convolution, while it is in the cache. A stride of 2 is a stride of 1 whose other results are dropped.
#pragma once
#include <cstring>

#include "layer.h"
#include "product.h"

// One piece of code each, which a profile can name.
#define PHASE [[gnu::flatten, gnu::noinline]]

template <int IN, int OUT, int SIDE, int STRIDE>
class Worker {
    static constexpr int OUT_SIDE = SIDE / STRIDE, ACROSS = SIDE / TILE, TILES = ACROSS * ACROSS, ROWS = 16;
    static constexpr long IN_SIZE = SIDE * SIDE * IN, OUT_SIZE = OUT_SIDE * OUT_SIDE * OUT;
    // The spare cache line keeps the points of one tile from competing for one set of the cache.
    static constexpr int MAP_STEP = ROWS * OUT + 16, WEIGHT_STEP = std::max(IN, PANEL) * OUT + 16;
    using Convolution = Product<ROWS, IN, OUT, false>;
    using WeightGradient = Product<OUT, ROWS, IN, true>;
    using InputGradient = Product<ROWS, OUT, IN, false>;

    alignas(64) float padded[SIDE + 2][SIDE + 2][IN];
    alignas(64) float inputs[POINTS + 1][MAP_STEP], outputs[POINTS][MAP_STEP];
    alignas(64) float weights[POINTS][WEIGHT_STEP], weight_gradient[POINTS][WEIGHT_STEP];

  public:
    static constexpr int GROUP = ROWS / TILES;
    double sums[OUT], products[OUT];

    void forward(const Layer layer, long first, long end) {
        transform_weights<IN, OUT>([&](int in, int out, int tap) {
            Vector gathered;
            UNROLLED for (int i = 0; i < LANES; i++) gathered[i] = layer.weights[((out + i) * 9 + tap) * IN + in];
            return gathered;
        });
        clear(sums), clear(products), clear(padded);
        for (; first < end; first += GROUP) {
            const int count = std::min<long>(GROUP, end - first);
            for (int i = 0; i < count; i++) {
                layer.previous ? activate(layer, first + i, layer.input) : pad(layer.input + (first + i) * IN_SIZE);
                transform_input(inputs[1] + i * TILES * PANEL);
            }
            convolve(layer, first);
            for (int i = 0; i < count; i++)
                finish_output(inputs[0] + i * TILES * PANEL, layer.output + (first + i) * OUT_SIZE);
        }
    }

    void backward(const Layer layer, long first, long end) {
        transform_weights<OUT, IN>(
            [&](int out, int in, int tap) { return vector_at(layer.weights + (out * 9 + tap) * IN + in); });
        float slope[OUT], offset[OUT];
        layer.get_norm_terms(slope, offset);
        clear(sums), clear(products), clear(weight_gradient);
        for (; first < end; first += GROUP) {
            const int count = std::min<long>(GROUP, end - first);
            if (count < GROUP) clear(inputs), clear(outputs);
            for (int i = 0; i < count; i++) {
                clear_border();
                layer.input ? pad(layer.input + (first + i) * IN_SIZE) : activate(layer, first + i, nullptr);
                transform_input(inputs[0] + i * TILES * PANEL);
                transform_gradient(layer, first + i, slope, offset, outputs[0] + i * TILES * PANEL);
            }
            convolve_back(layer, first);
            for (int i = 0; layer.previous && i < count; i++) {
                overlap_tiles(inputs[0] + i * TILES * PANEL);
                deactivate(layer, first + i);
            }
        }
    }

    PHASE void add_weight_gradient(float* total) {
        for (int out = 0; out < OUT; out++)
            for (int in = 0; in < IN; in += LANES) {
                float* points = weight_gradient[0] + place(OUT, out, in);
                from_points<Weights, WEIGHT_STEP>(points, [&](int y, int x, Vector value) {
                    vector_at(total + (out * 9 + y * 3 + x) * IN + in) += value;
                });
            }
    }

  private:
    template <class Array>
    static void clear(Array& array) { std::memset(array, 0, sizeof array); }

    void clear_border() {
        clear(padded[0]), clear(padded[SIDE + 1]);
        for (int y = 1; y <= SIDE; y++) clear(padded[y][0]), clear(padded[y][SIDE + 1]);
    }

    template <int CHANNELS, class Task>
    static void for_each_tile(Task task) {
        for (int tile = 0; tile < TILES; tile++)
            for (int channel = 0; channel < CHANNELS; channel += LANES)
                task(tile / ACROSS * TILE, tile % ACROSS * TILE, channel, place(ROWS, tile, channel));
    }

    void add_sums(int channel, Vector sum, Vector product) {
        for (int i = 0; i < LANES; i++) sums[channel + i] += sum[i], products[channel + i] += product[i];
    }

    template <int DEPTH, int COLUMNS, class Read>
    PHASE void transform_weights(Read read) {
        for (int row = 0; row < DEPTH; row++)
            for (int column = 0; column < COLUMNS; column += LANES)
                to_points<Weights, WEIGHT_STEP>([&](int y, int x) { return read(row, column, y * 3 + x); },
                                                weights[0] + place(DEPTH, row, column));
    }

    PHASE void pad(float* image) {
        for (int y = 0; y < SIDE; y++) std::memcpy(padded[y + 1][1], image + y * SIDE * IN, SIDE * IN * sizeof(float));
    }

    // relu(norm(the previous output) + shortcut). A larger shortcut gives every other pixel, to the middle channels.
    PHASE void activate(const Layer& layer, long image, float* copy) {
        float *source = layer.previous->output + image * IN_SIZE, *shortcut = nullptr;
        const bool is_larger = layer.shortcut && layer.shortcut->stride == 2;
        if (layer.shortcut) shortcut = layer.shortcut->input + image * IN_SIZE * layer.shortcut->stride;
        Line<IN / LANES> scale, shift;
        std::memcpy(&scale, layer.previous->scale(), sizeof scale);
        std::memcpy(&shift, layer.previous->shift(), sizeof shift);
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                UNROLLED for (int channel = 0; channel < IN; channel += LANES) {
                    const int at = (y * SIDE + x) * IN + channel;
                    Vector value = vector_at(source + at) * scale[channel / LANES] + shift[channel / LANES];
                    if (shortcut && !is_larger) value += vector_at(shortcut + at);
                    if (is_larger && channel >= IN / 4 && channel < 3 * IN / 4)
                        value += vector_at(shortcut + at + y * SIDE * IN - IN / 4);
                    value = value < 0 ? Vector{} : value;
                    vector_at(padded[y + 1][x + 1] + channel) = value;
                    if (copy) vector_at(copy + image * IN_SIZE + at) = value;
                }
    }

    PHASE void transform_input(float* points) {
        for_each_tile<IN>([&](int top, int left, int channel, int at) {
            float* corner = padded[top][left] + channel;
            to_points<Inputs, MAP_STEP>([&](int y, int x) { return vector_at(corner + (y * (SIDE + 2) + x) * IN); },
                                        points + at);
        });
    }

    template <class Kind>
    static constexpr long prefetch_step() { return (GROUP * IN_SIZE - 1) / (POINTS * Kind::PAUSES) + 1; }

    // Each point's results take the place of the point before, which is still in the cache.
    PHASE void convolve(const Layer& layer, long first) {
        const long next = (first + GROUP) * IN_SIZE;
        float* source = (layer.previous ? layer.previous->output : layer.input) + next;
        Prefetch<4> prefetch{{layer.output + first * OUT_SIZE, source, layer.input ? layer.input + next : source,
                              layer.shortcut ? layer.shortcut->input + next * layer.shortcut->stride : source},
                             prefetch_step<Convolution>()};
        for (int point = 0; point < POINTS; point++)
            Convolution::run(inputs[point + 1], weights[point], inputs[point], prefetch);
    }

    PHASE void convolve_back(const Layer& layer, long first) {
        const Layer& previous = layer.previous ? *layer.previous : layer;
        const long next = first + GROUP;
        Prefetch<3> ahead{{layer.gradient + next * OUT_SIZE, layer.output + next * OUT_SIZE,
                           (layer.input ? layer.input : previous.output) + next * IN_SIZE},
                          prefetch_step<WeightGradient>()};
        Prefetch<2> soon{{previous.output + first * IN_SIZE, previous.gradient + first * IN_SIZE},
                         prefetch_step<InputGradient>()};
        for (int point = 0; point < POINTS; point++) {
            WeightGradient::run(outputs[point], inputs[point], weight_gradient[point], ahead);
            if (layer.previous) InputGradient::run(outputs[point], weights[point], inputs[point], soon);
        }
    }

    PHASE void finish_output(float* points, float* image) {
        for_each_tile<OUT>([&](int top, int left, int channel, int at) {
            float* corner = image + (top * OUT_SIDE + left) / STRIDE * OUT + channel;
            Line<2> sum{}, squares{};
            from_points<Outputs, MAP_STEP>(points + at, [&](int y, int x, Vector value) {
                if (y % STRIDE || x % STRIDE) return;
                vector_at(corner + (y / STRIDE * OUT_SIDE + x / STRIDE) * OUT) = value;
                sum[x % 2] += value, squares[x % 2] += value * value;
            });
            add_sums(channel, sum[0] + sum[1], squares[0] + squares[1]);
        });
    }

    PHASE void transform_gradient(const Layer& layer, long image, float* slopes, float* offsets, float* points) {
        for_each_tile<OUT>([&](int top, int left, int channel, int at) {
            const long corner = image * OUT_SIZE + (top * OUT_SIDE + left) / STRIDE * OUT + channel;
            float *gradient = layer.gradient + corner, *output = layer.output + corner;
            const Vector scale = vector_at(layer.scale() + channel);
            const Vector slope = vector_at(slopes + channel), offset = vector_at(offsets + channel);
            const auto read = [&](int y, int x) {
                if (y % STRIDE || x % STRIDE) return Vector{};
                const int pixel = (y / STRIDE * OUT_SIDE + x / STRIDE) * OUT;
                return offset + slope * vector_at(output + pixel) + scale * vector_at(gradient + pixel);
            };
            to_points<Outputs, MAP_STEP>(read, points + at);
        });
    }

    // A tile's first two rows and columns add to the tiles before it. It is the first to reach the others.
    PHASE void overlap_tiles(float* points) {
        clear(padded[1]);
        for (int y = 2; y <= SIDE; y++) clear(padded[y][1]);
        for_each_tile<IN>([&](int top, int left, int channel, int at) {
            float* corner = padded[top][left] + channel;
            from_points<Inputs, MAP_STEP>(points + at, [&](int y, int x, Vector value) {
                Vector& pixel = vector_at(corner + (y * (SIDE + 2) + x) * IN);
                pixel = y < 2 || x < 2 ? pixel + value : value;
            });
        });
    }

    // Back through `activate`.
    PHASE void deactivate(const Layer& layer, long image) {
        float *source = layer.previous->output + image * IN_SIZE, *result = layer.previous->gradient + image * IN_SIZE;
        float* input = layer.input ? layer.input + image * IN_SIZE : nullptr;
        float* shortcut = layer.shortcut_gradient ? layer.shortcut_gradient + image * OUT_SIZE : nullptr;
        Line<IN / LANES> scale, shift, sum{}, product{};
        std::memcpy(&scale, layer.previous->scale(), sizeof scale);
        std::memcpy(&shift, layer.previous->shift(), sizeof shift);
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                UNROLLED for (int part = 0; part < IN / LANES; part++) {
                    const int channel = part * LANES, at = (y * SIDE + x) * IN + channel;
                    Vector value = vector_at(padded[y + 1][x + 1] + channel);
                    if (shortcut && y % STRIDE == 0 && x % STRIDE == 0)
                        value += vector_at(shortcut + (y * OUT_SIDE + x) / STRIDE * OUT + (OUT - IN) / 2 + channel);
                    const Vector before = vector_at(source + at);
                    const Vector active = input ? vector_at(input + at) : before * scale[part] + shift[part];
                    value = active > 0 ? value : Vector{};
                    vector_at(result + at) = value;
                    sum[part] += value, product[part] += value * before;
                }
        for (int part = 0; part < IN / LANES; part++) add_sums(part * LANES, sum[part], product[part]);
    }
};
