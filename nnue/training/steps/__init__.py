"""One optimizer step, from packed boards to new weights: by autograd, or by fused kernels."""
