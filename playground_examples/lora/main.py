"""Fine-tune a language model with LoRA

DistilGPT2 learns to rewrite dates, though its 82 million weights stay frozen.
Only a thin pair of matrices beside each attention learns. It downloads 356 MB.

Each pair B @ A is added to a frozen matrix. B starts at zero, so training
starts from the model as it was. The adapter is saved in the project at the end.
"""

import dates
import plots
import torch
import ui
from peft import LoraConfig, get_peft_model
from torch.nn import functional as F
from transformers import AutoModelForCausalLM, AutoTokenizer

name = "distilbert/distilgpt2"
steps = 60
batch_size = 8
learning_rate = 0.003
rank = 8

device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(name)
torch.manual_seed(0)
config = LoraConfig(
    r=rank,
    lora_alpha=2 * rank,
    target_modules=["c_attn"],  # it makes the queries, keys and values
    fan_in_fan_out=True,  # GPT-2 stores its matrices transposed
    task_type="CAUSAL_LM",
)
model = get_peft_model(AutoModelForCausalLM.from_pretrained(name), config)
model.to(device).print_trainable_parameters()
adapter = [weight for weight in model.parameters() if weight.requires_grad]
optimizer = torch.optim.AdamW(adapter, lr=learning_rate)
schedule = torch.optim.lr_scheduler.OneCycleLR(
    optimizer, learning_rate, total_steps=steps, pct_start=0.1
)


def encode(texts):
    """(B, T). Every question is as many tokens long, and so is every answer."""
    return torch.tensor(tokenizer(list(texts))["input_ids"], device=device)


def train():
    questions, answers = map(encode, zip(*dates.some(batch_size), strict=True))
    seen = torch.cat([questions, answers[:, :-1]], 1)
    # Only the answer is scored: (B, answer's length, vocabulary)
    logits = model(seen, logits_to_keep=answers.shape[1]).logits
    loss = F.cross_entropy(logits.flatten(0, 1), answers.flatten())
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(adapter, 1.0)
    optimizer.step()
    schedule.step()
    return loss.item()


def write():
    """The model's answers to dates that it never trains on."""
    questions, answers = map(encode, zip(*dates.TESTS, strict=True))
    written = model.generate(
        input_ids=questions,
        attention_mask=torch.ones_like(questions),
        max_new_tokens=answers.shape[1],
        pad_token_id=tokenizer.eos_token_id,
    )
    return tokenizer.batch_decode(written[:, questions.shape[1] :])


@torch.no_grad()
def corners():
    """A corner of B, of A and of their product, in the last layer."""
    layer = model.get_base_model().transformer.h[-1].attn.c_attn
    b, a = layer.lora_B.default.weight[:24], layer.lora_A.default.weight[:, :24]
    return b.clone(), a.clone(), b @ a


def examine():
    global now, right
    now = write()
    pairs = zip(now, dates.TESTS, strict=True)
    right = sum(written == answer for written, (_, answer) in pairs)
    ui.log("dates right", right / len(now), len(losses))
    print(f"step {len(losses):3d}   {right} of {len(now)} right   {now[0]!r}")


def update():
    global matrices
    if ui.checkbox("Train", True) and len(losses) < steps:
        losses.append(train())
        ui.log("loss", losses[-1], len(losses))
        matrices = corners()
        if len(losses) % 10 == 0:
            examine()
        if len(losses) == steps:
            model.save_pretrained("adapter")
            print("The adapter is saved in the folder `adapter`.")


def draw():
    ui.clear(plots.BACK)
    plots.answers(dates.TESTS, before, now, right)
    plots.curve(losses, steps)
    plots.adapter(*matrices, trained, total)


losses = []
trained, total = model.get_nb_trainable_parameters()
matrices = corners()
examine()
before = now
ui.canvas(640, 400)
