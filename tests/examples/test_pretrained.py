"""The examples that download a model."""

import re

import pytest

from examples.playing import EXAMPLES, PRETRAINED, plays, run_example
from support.libraries import COMMON, script
from support.scripts import native
from torchyard.assets.examples import load_examples

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", PRETRAINED)
def test_the_gallery_says_how_much_it_downloads(name):
    from huggingface_hub import snapshot_download

    example = load_examples(EXAMPLES)[name]
    model = re.search(r'"(\w+/[\w.]+)"', example.files["main.py"].decode())[1]
    wanted = ["model.safetensors", "*config.json", "tokenizer.json", "vocab.json", "merges.txt"]
    folder = EXAMPLES / snapshot_download(model, allow_patterns=wanted)
    size = sum(path.stat().st_size for pattern in wanted for path in folder.glob(pattern))
    assert f"It downloads {size / 1e6:.0f} MB" in example.description


@plays("transfer_learning")
def test_a_few_doodles_are_enough_only_for_the_pretrained_network(example, user):
    yield
    assert max(example.accuracies) < 0.6
    yield from user.until(lambda: example.step == example.steps)
    pretrained, random = example.accuracies
    assert pretrained > 0.85 > 0.6 > random

    plots = example.plots
    for stroke in example.doodles.shaken(example.doodles.fish()):
        yield from user.drag(
            *[
                (plots.LEFT + plots.SIDE * (x + 1) / 2, plots.TOP + plots.SIDE * (y + 1) / 2)
                for x, y in stroke
            ]
        )
    assert example.chances[example.kinds.index("fish")] > 0.5
    yield from user.choose({"Your doodle is a": "fish", "Learn from your doodle": True})
    assert example.labels.bincount().tolist() == [3, 4, 3, 3]


def test_gpt2_writes_what_generate_writes(tmp_path):
    source = """
        import example
        example.start(example.prompts[0])
        for _ in range(12):
            example.weigh(0.8)
            example.read([example.candidates[0][0]])
        print(repr("".join(example.words)))
        print(example.attention.shape[2] == len(example.words), example.attention.sum(2).mean().item())
    """
    written, attended = run_example("small_gpt", tmp_path, source=source)
    writing = """
        from transformers import pipeline
        writer = pipeline("text-generation", "distilbert/distilgpt2")
        prompt = "The best way to learn a new language is to"
        print(repr(writer(prompt, max_new_tokens=12, do_sample=False)[0]["generated_text"]))
    """
    assert [written] == native(script(COMMON, writing)).lines
    assert attended.startswith("True ") and float(attended[5:]) == pytest.approx(1)


def test_lora_teaches_dates_that_it_never_saw_and_native_pytorch_loads_the_adapter(tmp_path):
    lines = run_example("lora", tmp_path, steps=40, frames=40)
    right = [int(count) for count in re.findall(r"(\d+) of 16 right", "\n".join(lines))]
    assert (right[0], right[-1] >= 12) == (0, True), lines
    loading = """
        import dates, peft, transformers
        model = peft.AutoPeftModelForCausalLM.from_pretrained("adapter")
        tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        question = tokenizer(dates.TESTS[0][0], return_tensors="pt")
        print(repr(tokenizer.decode(model.generate(**question, max_new_tokens=5)[0, -5:])))
    """
    assert lines[-2].endswith(native(script(COMMON, loading), tmp_path).lines[0])
