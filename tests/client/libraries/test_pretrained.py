"""Real weights, downloaded by name. The native run comes first, and leaves them in Hugging Face's cache."""

import pytest

from support.libraries import COMMON, TRANSFORMERS, script
from support.scripts import same


def test_minilm_finds_the_sentence_that_means_the_same():
    embedding = """
        name = "sentence-transformers/all-MiniLM-L6-v2"
        sentences = ["A cat sleeps on the sofa.", "Interest rates rose again.", "The kitten is napping on a couch."]
        inputs = hf.AutoTokenizer.from_pretrained(name)(sentences, padding=True, return_tensors="pt")
        with torch.no_grad():
            states = hf.AutoModel.from_pretrained(name)(**inputs).last_hidden_state
        embeddings = F.normalize((states * inputs["attention_mask"][..., None]).sum(1))
        show("embeddings", embeddings)
        print(sentences[1 + (embeddings[1:] @ embeddings[0]).argmax()])
    """
    assert same(script(TRANSFORMERS, embedding))[-1] == "The kitten is napping on a couch."


@pytest.mark.long
def test_distilgpt2_writes_and_is_fine_tuned():
    writing = """
        import peft
        writer = hf.pipeline("text-generation", "distilbert/distilgpt2")
        for options in (dict(do_sample=False), dict(do_sample=True), dict(do_sample=False, num_beams=2)):
            print(writer("The capital of France is", max_new_tokens=12, **options))
        model = peft.get_peft_model(writer.model, peft.LoraConfig(r=4, fan_in_fan_out=True)).train()
        optimizer = torch.optim.AdamW(model.parameters(), 0.003)
        text = writer.tokenizer("Torchyard keeps every tensor on the server.", return_tensors="pt").input_ids
        for _ in range(4):
            loss = model(text, labels=text).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(loss.item())
    """
    losses = [float(line) for line in same(script(TRANSFORMERS, writing))[3:]]
    assert losses[-1] < losses[0]


def test_timms_resnet18_classifies_and_gets_a_new_head():
    classifying = """
        import numpy as np, timm
        from PIL import Image
        model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        picture = Image.fromarray(np.random.RandomState(0).randint(0, 255, (240, 260, 3), dtype="uint8"))
        print(model(prepare(picture)[None]).softmax(1).topk(3).indices)
        pixels = torch.randn(2, 3, 64, 64)
        show("features", model.forward_features(pixels))
        model.reset_classifier(2)
        optimizer = timm.optim.create_optimizer_v2(model.train(), "adamw", lr=1e-3, weight_decay=0.01)
        for _ in range(2):
            loss = timm.loss.LabelSmoothingCrossEntropy()(model(pixels), torch.tensor([0, 1]))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(loss.item())
    """
    same(script(COMMON, "import timm.loss, timm.optim", classifying))
