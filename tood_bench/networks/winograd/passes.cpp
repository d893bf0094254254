// The entry points: a layer's forward and backward pass, shared among threads.
#include <memory>

#include "worker.h"

// Each part has its own images, and the parts are added up in order, so the result does not depend on timing.
template <class Kind>
void run(const Layer& layer, bool is_backward) {

    const long groups = (layer.images + Kind::GROUP - 1) / Kind::GROUP, parts = std::min<long>(layer.threads, groups);
    double sums[64] = {}, products[64] = {};
#pragma omp parallel for ordered schedule(static, 1) num_threads(layer.threads)
    for (long part = 0; part < parts; part++) {
        static thread_local auto worker = std::make_unique<Kind>();
        const long first = part * groups / parts * Kind::GROUP;
        const long end = std::min<long>(layer.images, (part + 1) * groups / parts * Kind::GROUP);
        is_backward ? worker->backward(layer, first, end) : worker->forward(layer, first, end);
#pragma omp ordered
        {
            for (int i = 0; i < layer.outputs; i++) sums[i] += worker->sums[i], products[i] += worker->products[i];
            if (is_backward) worker->add_weight_gradient(layer.weight_gradient);
        }
    }
    for (int i = 0; !is_backward && layer.norm_weight && i < layer.outputs; i++)
        layer.set_statistics(i, sums[i], products[i]);
    for (int i = 0; is_backward && layer.previous && i < layer.inputs; i++)
        layer.previous->set_norm_gradient(i, sums[i], products[i]);
}

template <int IN, int OUT, int SIDE, int STRIDE>
bool run_if_fitting(const Layer& layer, bool is_backward) {
    const bool fits = layer.inputs == IN && layer.outputs == OUT && layer.side == SIDE && layer.stride == STRIDE;
    if (fits) run<Worker<IN, OUT, SIDE, STRIDE>>(layer, is_backward);
    return fits;
}

extern "C" bool run_layer(const Layer* layer, bool is_backward) {
    return run_if_fitting<8, 16, 32, 1>(*layer, is_backward) || run_if_fitting<16, 16, 32, 1>(*layer, is_backward) ||
           run_if_fitting<16, 32, 32, 2>(*layer, is_backward) || run_if_fitting<32, 32, 16, 1>(*layer, is_backward) ||
           run_if_fitting<32, 64, 16, 2>(*layer, is_backward) || run_if_fitting<64, 64, 8, 1>(*layer, is_backward);
}
