// A convolution and its batch norm, for a batch. It mirrors `Layer` in library.py, which describes the fields.
#pragma once
#include <cmath>

struct Layer {
    int images, side, inputs, outputs, stride, threads;
    double eps, momentum;
    Layer *previous, *shortcut;
    float *weights, *norm_weight, *norm_bias, *running_mean, *running_variance;
    float *input, *output, *statistics;
    float *gradient, *shortcut_gradient, *weight_gradient, *norm_gradient;

    double pixels() const { return double(images) * side * side / (stride * stride); }
    float* scale() const { return statistics; }
    float* shift() const { return statistics + outputs; }
    float* mean() const { return statistics + 2 * outputs; }
    float* variance() const { return statistics + 3 * outputs; }
    double inverse_sd(int channel) const { return 1 / std::sqrt(variance()[channel] + eps); }

    void set_statistics(int channel, double sum, double squares) const {
        const double average = sum / pixels();
        mean()[channel] = average;
        variance()[channel] = std::fmax(0, squares / pixels() - average * average);
        scale()[channel] = norm_weight[channel] * inverse_sd(channel);
        shift()[channel] = norm_bias[channel] - average * scale()[channel];
        running_mean[channel] += momentum * (average - running_mean[channel]);
        const double unbiased = variance()[channel] * pixels() / (pixels() - 1);
        running_variance[channel] += momentum * (unbiased - running_variance[channel]);
    }

    // From the sums of `gradient` and of its products with `output`.
    void set_norm_gradient(int channel, double sum, double products) const {
        norm_gradient[channel] = (products - mean()[channel] * sum) * inverse_sd(channel);
        norm_gradient[outputs + channel] = sum;
    }

    // The gradient at the convolution's output is scale × gradient + slope × output + offset.
    void get_norm_terms(float* slope, float* offset) const {
        for (int channel = 0; channel < outputs; channel++) {
            const double share = -scale()[channel] / pixels();
            slope[channel] = share * inverse_sd(channel) * norm_gradient[channel];
            offset[channel] = share * norm_gradient[outputs + channel] - double(slope[channel]) * mean()[channel];
        }
    }
};
