"""The features of many images, batch by batch."""

import torch

from tood_bench.data.contents import Advance
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows
from tood_bench.errors import UserError
from tood_bench.networks.network import Network
from tood_bench.outputs import Floats


@torch.inference_mode()
def forwarded(network: Network, listing: Listing, images: ImageRows, advance: Advance) -> Floats:
    size, features = images.source.forward_batch, torch.empty(0)
    for number, batch in enumerate(images.batches(size)):
        part = network.features(batch)
        if not number:  # Filled in place: thousands of small results between large maps would fragment the heap.
            features = part.new_empty(len(images.rows), part.shape[1])
        features[number * size : number * size + len(part)] = part
        advance(len(batch))
    if not features.isfinite().all():
        raise UserError(f"The network gives NaN or infinite features on {listing.name}.")
    return features.cpu().numpy()
