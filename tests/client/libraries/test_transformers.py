"""transformers as published, on tiny random models. Each script gives native PyTorch's numbers to the last bit."""

from ast import literal_eval

import pytest

from support.libraries import TRANSFORMERS, script
from support.scripts import native, same, yard

ARCHITECTURES = """
    def learn(name, model, **inputs):
        output = model(**inputs)
        output.loss.backward()
        show(name, output.loss, output.logits, sum(p.grad.sum() for p in model.parameters() if p.grad is not None))
        return model.eval()

    def writes(kind, task="CausalLM", **options):
        model = learn(kind, tiny(kind, task, **options), **batch, labels=ids)
        show(kind, model.generate(**batch, max_new_tokens=6, min_new_tokens=6))

    def classifies(kind, **options):
        learn(kind, tiny(kind, "SequenceClassification", **options), **batch, labels=torch.tensor([0, 1]))

    def sees(kind):
        pixels = torch.randn(2, 3, 32, 32)
        learn(kind, tiny(kind, "ImageClassification"), pixel_values=pixels, labels=torch.tensor([0, 1]))
"""

MODELS = """
    writes("gpt2")
    writes("mixtral")
    writes("t5", "Seq2SeqLM", decoder_start_token_id=0)
    classifies("bert")
    sees("vit")
    options = dict(num_mel_bins=8, max_source_positions=10, decoder_start_token_id=1, begin_suppress_tokens=[3])
    sound = torch.randn(2, 8, 20)
    whisper = tiny("whisper", "SpeechSeq2Seq", num_key_value_heads=4, **options)
    show("whisper", learn("whisper", whisper, input_features=sound, labels=ids).generate(sound, max_new_tokens=5))
"""

GENERATING = """
    import threading
    llama = tiny("llama").eval()
    for options in (
        dict(do_sample=True, top_k=10, top_p=0.9, temperature=0.7, repetition_penalty=1.2),
        dict(num_beams=3, no_repeat_ngram_size=2, num_return_sequences=2),
        dict(use_cache=False),
        dict(cache_implementation="static"),
    ):
        show(options, llama.generate(**batch, max_new_tokens=7, **options))
    streamer = hf.TextIteratorStreamer(tokenizer, timeout=600)
    threading.Thread(target=llama.generate, args=(ids[1:],), kwargs=dict(streamer=streamer, max_new_tokens=7)).start()
    print(list(streamer))
"""

PIPELINES = """
    def pipeline(task, model):
        return hf.pipeline(task, model=model.eval(), tokenizer=tokenizer)

    print(pipeline("text-classification", tiny("bert", "SequenceClassification"))(["the cat", "a dog sat"], batch_size=2))
    print(pipeline("fill-mask", tiny("bert", "MaskedLM"))("the [MASK] sat", top_k=2))
    print(pipeline("text-generation", llama)("the cat", max_new_tokens=4))
"""


def test_models_learn_generate_and_serve_pipelines():
    same(script(TRANSFORMERS, ARCHITECTURES, MODELS, GENERATING, PIPELINES))


@pytest.mark.long
def test_more_architectures():
    more = """
        for kind in "mistral qwen3 gemma2 phi3 gpt_neox gptj opt bloom falcon mamba".split():
            writes(kind)
        writes("bart", "Seq2SeqLM")
        for kind in "distilbert roberta albert electra deberta-v2 mpnet modernbert".split():
            classifies(kind)
        classifies("longformer", attention_window=4)
        sees("dinov2")
        sees("beit")
    """
    same(script(TRANSFORMERS, ARCHITECTURES, more))


PREPARED = """
    hf.logging.set_verbosity_warning()  # GPT-2 warns in its first step
    for kind, task in KINDS:
        model = tiny(kind, task, **{"decoder_start_token_id": 0} if kind == "t5" else {})
        optimizer = torch.optim.SGD(model.parameters(), 0.05)
        def step(tokens):
            labels = tokens[:, -1] % 2 if task == "SequenceClassification" else tokens
            assert not torch.compiler.is_compiling()
            optimizer.zero_grad()
            loss = model(tokens, attention_mask=(tokens != 0).long(), labels=labels).loss
            loss.backward()
            optimizer.step()
            return loss
        go = torch.compile(step).prepare(ids + 1) if hasattr(torch, "yard") else None
        losses = [(go.step(None, each) if go else step(each)).item() for each in (ids + 1, ids, ids + 2, ids.flip(0))]
        print([kind, go and go.stats["replay"], go and go.stats["reason"], *losses, step(ids).item()])
"""


@pytest.mark.long
def test_a_prepared_step_is_replayed_and_follows_padding_that_its_first_batch_lacked():
    kinds = [("gpt2", "CausalLM"), ("llama", "CausalLM"), ("qwen3", "CausalLM"), ("t5", "Seq2SeqLM")]
    kinds += [(kind, "SequenceClassification") for kind in ("bert", "distilbert", "roberta")]
    source = script(TRANSFORMERS, f"KINDS = {kinds}", PREPARED)
    for ours, theirs in zip(yard(source).lines, native(source).lines, strict=True):
        kind, replay, reason, *losses = literal_eval(ours)
        assert replay == "flat", (kind, reason)
        assert losses == pytest.approx(literal_eval(theirs)[3:], rel=1e-4), kind


def test_saved_models_go_both_ways(tmp_path):
    """Loading happens in a pool of threads, into a model that was made on the meta device."""
    save = """
        model = tiny("gpt2").eval()
        model.save_pretrained(NAME, max_shard_size="30KB")
        model.config.save_pretrained(f"{NAME}-pickled")
        torch.save(model.state_dict(), f"{NAME}-pickled/pytorch_model.bin")
        show("logits", model(ids).logits)
    """
    load = """
        for folder, options in (
            (OTHER, {}), (f"{OTHER}-pickled", {}), (OTHER, dict(device_map="auto")), (OTHER, dict(dtype=torch.bfloat16)),
        ):
            model = hf.AutoModelForCausalLM.from_pretrained(folder, **options)
            assert model.lm_head.weight is model.transformer.wte.weight
            show("logits", model(ids).logits)
    """
    ours = yard(script(TRANSFORMERS, "NAME = OTHER = 'ours'", save, load), tmp_path).lines
    assert native(script(TRANSFORMERS, "NAME, OTHER = 'native', 'ours'", save, load), tmp_path).lines == ours
    assert len(set(ours[:4])) == 1
    shards = sorted((tmp_path / "ours").glob("*.safetensors"))
    assert len(shards) > 1
    assert [path.read_bytes() for path in shards] == [
        (tmp_path / "native" / path.name).read_bytes() for path in shards
    ]


@pytest.mark.long
def test_a_token_costs_at_most_three_round_trips():
    counting = """
        def trips(model, count, **options):
            before = torch.yard.stats()["round_trips"]
            model.generate(**options, max_new_tokens=count, min_new_tokens=count)
            return torch.yard.stats()["round_trips"] - before

        for model, options in (
            (tiny("gpt2"), dict(input_ids=ids[1:])),
            (tiny("llama"), dict(**batch, do_sample=True, top_p=0.9)),
            (tiny("t5", "Seq2SeqLM", decoder_start_token_id=0), batch),
            (tiny("gpt2"), dict(**batch, num_beams=2)),
        ):
            trips(model.eval(), 2, **options)
            print(trips(model, 100, **options) / 100)  # at lengths that no call has had before
    """
    assert max(map(float, yard(script(TRANSFORMERS, counting)).lines)) <= 3
