"""The markers that a quantizable model contains, which pass their input on until it is quantized."""

from torch._refusals import missing_from, refused_class

_ADVICE = "no tensor can be quantized. Use bfloat16 or float16 to save memory"
QConfig = refused_class(f"{__name__}.QConfig", _ADVICE)
__getattr__ = missing_from(__name__, _ADVICE.capitalize())

from torch.ao.quantization.stubs import DeQuantStub, QuantStub, QuantWrapper  # noqa: E402  (it imports QConfig)

__all__ = ["DeQuantStub", "QuantStub", "QuantWrapper"]
