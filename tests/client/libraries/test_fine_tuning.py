"""transformers' Trainer, peft and accelerate as published, against native PyTorch."""

from importlib.util import find_spec

import pytest

from support.libraries import TRANSFORMERS, script
from support.scripts import same, yard
from support.second_device import GPUS

TRAINING = """
    rows = [dict(tokenizer(" ".join(WORDS[5 + n % 7 : 8 + n % 7 + n % 3])), label=n % 2) for n in range(12)]
    texts = [{"input_ids": row["input_ids"]} for row in rows]

    def train(model, rows, resume=None, more={}, **options):
        usual = dict(per_device_train_batch_size=4, num_train_epochs=2, logging_steps=3, learning_rate=0.01)
        arguments = hf.TrainingArguments("trained", disable_tqdm=True, **usual | options)
        trainer = hf.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:5], processing_class=tokenizer, **more)
        trainer.remove_callback(hf.PrinterCallback)
        trainer.train(resume_from_checkpoint=resume)
        figures = ("loss", "grad_norm", "eval_loss", "eval_accuracy")
        print([entry[name] for entry in trainer.state.log_history for name in figures if name in entry])
        return trainer
"""

TRAINER = """
    def accuracy(prediction):
        return {"accuracy": float((prediction.predictions.argmax(-1) == prediction.label_ids).mean())}

    options = dict(eval_strategy="epoch", save_strategy="epoch", load_best_model_at_end=True, warmup_steps=2)
    for resume in (None, "trained/checkpoint-3"):
        trainer = train(tiny("bert", "SequenceClassification"), rows, resume, dict(compute_metrics=accuracy), **options)
        print(trainer.predict(rows[:2]).predictions.tolist())
    train(tiny("bert", "SequenceClassification"), rows, gradient_accumulation_steps=2, gradient_checkpointing=True)
"""

LORA = """
    import peft
    collating = dict(data_collator=hf.DataCollatorForLanguageModeling(tokenizer, mlm=False))
    tiny("llama").save_pretrained("base")

    def adapt(config):
        model = peft.get_peft_model(hf.AutoModelForCausalLM.from_pretrained("base"), config)
        train(model, texts, more=collating, num_train_epochs=1)
        model.save_pretrained("adapter")
        model = peft.PeftModel.from_pretrained(hf.AutoModelForCausalLM.from_pretrained("base"), "adapter")
        show(type(config).__name__, model(**batch).logits, model.generate(**batch, max_new_tokens=5))
        return model

    lora = adapt(peft.LoraConfig(r=2, lora_dropout=0.1, target_modules="all-linear", task_type="CAUSAL_LM"))
    with lora.disable_adapter():
        show("without", lora(**batch).logits)
    show("merged", lora.merge_and_unload()(**batch).logits)
"""

ACCELERATE = """
    import accelerate
    from torch.utils.data import DataLoader, TensorDataset
    accelerator = accelerate.Accelerator(gradient_accumulation_steps=2)
    model = nn.Linear(3, 1)
    loader = DataLoader(TensorDataset(torch.randn(10, 3), torch.randn(10, 1)), 4, shuffle=True)
    model, optimizer, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameters()), loader)
    for x, y in loader:
        with accelerator.accumulate(model):
            accelerator.backward(F.mse_loss(model(x), y))
            accelerator.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()
    accelerator.save_state("state")
    drawn = torch.rand(1)
    accelerator.load_state("state")
    assert drawn == torch.rand(1)
    with accelerate.init_empty_weights():
        empty = nn.Linear(3, 1)
    loaded = accelerate.load_checkpoint_and_dispatch(empty, "state/model.safetensors", device_map="auto")
    assert torch.equal(loaded.weight, model.weight)
    show("accelerate", accelerator.gather_for_metrics(model(x)))
"""


@pytest.mark.long
def test_the_trainer_lora_and_accelerate():
    whole, predicted, resumed, predicted_again, *_ = same(
        script(TRANSFORMERS, TRAINING, TRAINER, LORA, ACCELERATE)
    )
    assert (resumed, predicted_again) == (whole, predicted)


@pytest.mark.long
def test_other_adapters_and_settings():
    more = """
        adapt(peft.LoraConfig(r=2, use_dora=True, init_lora_weights="pissa", task_type="CAUSAL_LM"))
        adapt(peft.IA3Config(task_type="CAUSAL_LM"))
        adapt(peft.PrefixTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"))
        adapt(peft.PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"))
        train(tiny("bert", "SequenceClassification"), rows, optim="adafactor", label_smoothing_factor=0.1)
        train(tiny("bert", "SequenceClassification"), rows, bf16=True, use_cpu=True, report_to="tensorboard")
    """
    same(script(TRANSFORMERS, TRAINING, LORA, more))


@pytest.mark.long
@pytest.mark.skipif(find_spec("transformers") is None, reason="`pytest -m gpu` may have only PyTorch")
@pytest.mark.parametrize("device", GPUS)
def test_they_find_and_use_a_gpu(device):
    placed = """
        written = tiny("llama").cuda().eval().generate(ids.cuda(), max_new_tokens=8, min_new_tokens=8, do_sample=True)
        print(trainer.model.device, loaded.weight.device, written.device, written.shape[1])
    """
    lines = yard(script(TRANSFORMERS, TRAINING, TRAINER, LORA, ACCELERATE, placed), device=device).lines
    assert lines[2:4] == lines[:2], "resuming did not repeat the run"
    assert lines[-1] == "cuda:0 cuda:0 cuda:0 13"
