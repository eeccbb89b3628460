"""What the scripts that try other people's libraries begin with."""

import sys
from textwrap import dedent

COMMON = """
import hashlib, os, sys, types
# PyPI's torchvision, which these libraries import, registers operators that the CPU build of PyTorch cannot load.
sys.modules["torchvision._meta_registrations"] = types.ModuleType("unused")

def digest(value):
    "Equal only if every bit is."
    if isinstance(value, torch.Tensor):
        numbers = value.detach().cpu().double()
        return f"{list(value.shape)} {numbers.sum():.5g} {hashlib.md5(numbers.numpy().tobytes()).hexdigest()[:8]}"
    if isinstance(value, list | tuple | dict):
        return [digest(item) for item in (value.values() if isinstance(value, dict) else value)]
    return value

def show(name, *values):
    print(name, *map(digest, values))
"""

SERVED_TOKENIZERS = """
import sys
if "torchyard_client" in sys.modules:  # then take the page's `tokenizers`, and not the installed one
    from torchyard_client.interpreter.importer import torch_sources
    sys.path.insert(0, torch_sources())
    import tokenizers
    assert tokenizers.tokenizers.__file__.endswith(".py")
else:
    sys.modules["torchvision._meta_registrations"] = type(sys)("unused")
"""

TRANSFORMERS = f"""{COMMON}
import transformers as hf
hf.logging.set_verbosity_error()
hf.utils.logging.disable_progress_bar()

SIZES = dict(
    vocab_size=60, hidden_size=32, num_hidden_layers=2, num_attention_heads=4, num_key_value_heads=2, head_dim=8,
    intermediate_size=32, max_position_embeddings=128, sliding_window=4, pad_token_id=0, bos_token_id=1, eos_token_id=2,
    d_model=32, d_ff=32, d_kv=8, num_layers=2, encoder_layers=1, decoder_layers=1, decoder_attention_heads=4,
    encoder_ffn_dim=32, decoder_ffn_dim=32, num_local_experts=4, num_experts_per_tok=2, moe_intermediate_size=16,
    rotary_dim=4, ffn_dim=32, word_embed_proj_dim=32, embedding_size=32, hidden_dim=32, pooler_hidden_size=32,
    image_size=32, patch_size=8,
)

def tiny(kind, task="CausalLM", **options):
    usual = hf.AutoConfig.for_model(kind)
    sizes = {{
        name: size for name, size in SIZES.items()
        if hasattr(usual, name) and not isinstance(getattr(type(usual), name, None), property)
    }}
    return getattr(hf, f"AutoModelFor{{task}}").from_config(hf.AutoConfig.for_model(kind, **sizes | options))

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] the cat dog sat on mat a is good bad".split() + [f"w{{n}}" for n in range(45)]
tokenizer = hf.BertTokenizer(vocab={{word: number for number, word in enumerate(WORDS)}})
ids = torch.tensor([[0, 0, 5, 6, 7], [3, 4, 8, 9, 10]])
batch = {{"input_ids": ids, "attention_mask": (ids != 0).long()}}
"""


def script(*parts):
    return "\n".join(map(dedent, parts))


def without_libraries():
    """For an engine, as on a machine that has only PyTorch."""
    import torch

    def numpy(tensor):
        raise RuntimeError("Numpy is not available")

    torch.Tensor.numpy = numpy
    sys.modules["tokenizers"] = sys.modules["tokenizers.tokenizers"] = None
