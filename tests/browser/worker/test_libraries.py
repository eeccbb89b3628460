"""Other people's libraries in Chromium, against native PyTorch. They and the weights come from the real sites."""

import pytest
from playwright.sync_api import expect

from browser.tab import ENDED, Tab
from support.libraries import COMMON, TRANSFORMERS, script
from support.mirror import online_server
from support.scripts import PRELUDE, native

DISTILGPT2 = """
    import peft, threading
    writer = hf.pipeline("text-generation", "distilbert/distilgpt2", device_map="auto")
    model, words = writer.model, writer.tokenizer
    print(writer("The capital of France is", max_new_tokens=8, do_sample=True))

    streamer, prompt = hf.TextIteratorStreamer(words, skip_prompt=True), words("Once upon a", return_tensors="pt")
    thread = threading.Thread(target=model.generate, kwargs=dict(prompt, streamer=streamer, max_new_tokens=8))
    thread.start()
    print([(text, thread.is_alive()) for text in [next(streamer)]], list(streamer))

    words.pad_token = words.eos_token
    rows = [words(text) for text in ("Tensors stay on the server.", "The page has the script.", "It learns.")]
    model = peft.get_peft_model(model, peft.LoraConfig(r=2, fan_in_fan_out=True, task_type="CAUSAL_LM"))
    arguments = hf.TrainingArguments("/tmp/trained", max_steps=2, learning_rate=0.01, disable_tqdm=True, save_strategy="no")
    collator = hf.DataCollatorForLanguageModeling(words, mlm=False)
    trainer = hf.Trainer(model, arguments, train_dataset=rows, data_collator=collator)
    trainer.remove_callback(hf.PrinterCallback)
    show("trained", trainer.train().training_loss, model.eval()(**prompt).logits)
"""

OTHERS = """
    import einops, gymnasium, lightning, torchinfo, torchmetrics
    env = gymnasium.make("CartPole-v1")
    states = [env.reset(seed=0)[0], *(env.step(n % 2)[0] for n in range(7))]
    x = einops.rearrange([torch.from_numpy(state) for state in states], "n (a b) -> n (b a)", a=2)

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.accuracy = nn.Linear(4, 2), torchmetrics.Accuracy("multiclass", num_classes=2)
        def training_step(self, batch, index):
            scores, labels = self.layer(batch), (batch[:, 2] > 0.1).long()
            self.log("accuracy", self.accuracy(scores, labels), on_epoch=True)
            return F.cross_entropy(scores, labels)
        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.1)

    model = Classifier()
    trainer = lightning.Trainer(max_epochs=2, default_root_dir="/tmp/fitted", logger=False, enable_checkpointing=False)
    trainer.fit(model, torch.utils.data.DataLoader(x, 4, shuffle=True))
    print()
    summary = torchinfo.summary(model.layer, (2, 4), verbose=0)
    show("fitted", model.layer.weight, trainer.callback_metrics, summary.total_mult_adds)
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with online_server(tmp_path_factory.mktemp("data")) as server:
        yield f"{server.url}/examples/curve_fit#token={server.token}"


@pytest.mark.long
@pytest.mark.parametrize(
    ("source", "results"),
    [(script(TRANSFORMERS, DISTILGPT2), 3), (script(COMMON, OTHERS), 1)],
    ids=["distilgpt2 writes, streams and is fine-tuned", "Lightning and the small ones"],
)
def test_libraries_need_only_an_import_and_give_natives_numbers(new_profile, address, source, results):
    tab = Tab(new_profile(), address)
    tab.start(PRELUDE + source)
    expected = native(source).lines[-results:]
    expect(tab.state).to_have_text(ENDED, timeout=600_000)
    assert [line for line in tab.wait_for_end().splitlines() if line in expected] == expected, tab.output
