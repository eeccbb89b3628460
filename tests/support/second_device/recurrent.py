"""Recurrent layers on the second device: cuDNN's, with its refusals and its warning, and CUDA's fused cells."""

import functools
import warnings

import torch

from support.second_device import tensors


class _Cudnn(torch.autograd.Function):
    """Passes a layer's results on, and their gradients back where cuDNN could."""

    @staticmethod
    def forward(ctx, training, *results):
        ctx.training = training
        return tuple(result.clone() for result in results)

    @staticmethod
    def backward(ctx, *gradients):
        if not ctx.training:
            raise RuntimeError("cudnn RNN backward can only be called in training mode")
        if torch.is_grad_enabled():
            raise NotImplementedError("the derivative for '_cudnn_rnn_backward' is not implemented.")
        return None, *gradients


def _layer(op, *args):
    if op._overloadname == "data" and not args[1].is_cpu:
        raise RuntimeError("batch_sizes tensor should be on CPU, but got cuda:0")
    results = op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args)
    if not torch.backends.cudnn.enabled:
        return results
    warnings.warn("RNN module weights are not part of single contiguous chunk of memory.", stacklevel=2)
    return _Cudnn.apply(args[7 if op._overloadname == "data" else 6], *results)


def _biased(gates, bias):
    return gates if bias is None else gates + bias


def _lstm_cell(from_input, from_state, cell, input_bias=None, state_bias=None):
    gates = _biased(from_input, input_bias) + _biased(from_state, state_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(from_input, from_state, state, input_bias=None, state_bias=None):
    ours, theirs = _biased(from_input, input_bias).chunk(3, 1), _biased(from_state, state_bias).chunk(3, 1)
    reset, update = (ours[0] + theirs[0]).sigmoid(), (ours[1] + theirs[1]).sigmoid()
    candidate = (ours[2] + reset * theirs[2]).tanh()
    return candidate + update * (state - candidate), from_input


def install():
    kernels = tensors.library("aten")
    for key in ("AutogradPrivateUse1", "PrivateUse1"):
        kernels.impl("_thnn_fused_lstm_cell", _lstm_cell, key)
        kernels.impl("_thnn_fused_gru_cell", _gru_cell, key)
        for name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
            packet = getattr(tensors.aten, name)
            for op in (packet.input, packet.data):
                kernels.impl(op, functools.partial(_layer, op), key)
