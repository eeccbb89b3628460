"""Watch GPT-2 write

The real DistilGPT2 goes on from a prompt, and shows where it looks and what
it might say next. Click a word to choose for it. It downloads 356 MB.

The loop is what `generate` does, written out: each token goes through the
network once, and a cache keeps the keys and values of those before it.
"""

import time

import plots
import torch
import ui
from transformers import AutoModelForCausalLM, AutoTokenizer

name = "distilbert/distilgpt2"
prompts = [
    "The best way to learn a new language is to",
    "Once upon a time, in a village by the sea,",
    "Monday, Tuesday, Wednesday,",
    "Scientists were surprised to find that",
]
longest = 100  # tokens, with the prompt
top_k = 40  # it draws from the likeliest tokens only

device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(name)
# The faster kinds of attention never write their weights down.
model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
model.to(device)
layers = range(1, model.config.n_layer + 1)
torch.manual_seed(0)


@torch.no_grad()
def read(ids):
    """Add tokens to the text, and find what may follow them."""
    global cache, logits, attention
    result = model(
        torch.tensor([ids], device=device),
        cache=cache,
        output_attentions=True,
        logits_to_keep=1,
    )
    cache, logits = result.cache, result.logits[0, -1]
    # Where the last token looks: (layers, heads, tokens)
    attention = torch.stack([each[0, :, -1] for each in result.attentions])
    words.extend(tokenizer.decode(each) for each in ids)


def start(prompt):
    global cache, words, given
    cache, words = None, []
    read(tokenizer.encode(prompt))
    given = len(words)


def weigh(temperature):
    """The likeliest tokens, with their chances, and one drawn among them."""
    global candidates, drawn
    scores, ids = (logits / temperature).topk(top_k)
    chances = scores.softmax(0)
    drawn = torch.multinomial(chances, 1).item()
    candidates = [
        (each, tokenizer.decode(each), chance)
        for each, chance in zip(ids.tolist(), chances.tolist(), strict=True)
    ]


prompt = weighed = viewed = clicked = None
written_at = 0


def on_click(x, y):
    global clicked
    clicked = plots.candidate_at(x, y, drawn)


def update():
    global prompt, weighed, viewed, clicked, written_at, heads
    chosen = ui.select("Prompt", prompts)
    temperature = ui.slider("Temperature", 0.1, 2.0, 0.8, step=0.05)
    pace = ui.slider("Tokens a second", 1, 20, 3)
    layer = ui.select("Layer", layers, 3)
    is_writing = ui.checkbox("Write", True)
    if ui.action("Start again") or chosen != prompt:
        prompt, weighed, written_at = chosen, None, time.monotonic()
        start(prompt)

    is_due = is_writing and time.monotonic() > written_at + 1 / pace
    if weighed and len(words) < longest and (is_due or clicked is not None):
        written_at = time.monotonic()
        read([candidates[drawn if clicked is None else clicked][0]])
        if len(words) % 20 == 0:
            print(f"{len(words)} tokens: {''.join(words)!r}")
    clicked = None

    if weighed != (len(words), temperature):
        weighed, viewed = (len(words), temperature), None
        weigh(temperature)
    if viewed != layer:
        viewed, heads = layer, attention[layer - 1].tolist()


def draw():
    ui.clear(plots.BACK)
    plots.text(words, given, heads, viewed)
    plots.each_head(heads)
    plots.odds(candidates, drawn)


ui.canvas(640, 400)
