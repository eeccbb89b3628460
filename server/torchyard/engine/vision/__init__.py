"""Image transforms, run beside the data so that a batch is one call.

torchvision computes with Pillow for a PIL image and with PyTorch for a tensor, and the results differ. So
do we. Random transforms draw from the default generator in torchvision's order, one sample after another.
"""
