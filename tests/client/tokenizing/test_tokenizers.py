"""The page's `tokenizers`, which the engine serves, against the real library."""

import pytest

from support.libraries import SERVED_TOKENIZERS, script, without_libraries
from support.scripts import native, same, yard

COMMON = """
import copy, json, pickle
from pathlib import Path
import numpy as np
import tokenizers
from tokenizers import AddedToken, Encoding, Regex, Tokenizer, decoders, models, normalizers
from tokenizers import pre_tokenizers, processors, trainers

TEXTS = ["The cat sat on the mat.", "Héllo, wörld! 猫 sleeps\\\\ 😀", "A dog, the dogs and 123 cats", ""]
WORDS = "[PAD] [UNK] [CLS] [SEP] the cat ##s sat on mat dog a and , . hello".split()

def bert():
    made = Tokenizer(models.WordPiece({word: n for n, word in enumerate(WORDS)}, unk_token="[UNK]"))
    made.normalizer = normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents(), normalizers.Lowercase()])
    made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    made.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [("[CLS]", 2), ("[SEP]", 3)]
    )
    made.decoder = decoders.WordPiece()
    return made

def attempt(action):
    try:
        print(repr(action()))
    except Exception as error:
        print(type(error).__name__, error)
"""

ENCODING = """
    def show(e):
        print(e, e.ids, e.tokens, e.offsets, e.type_ids, e.attention_mask, e.special_tokens_mask, e.word_ids)
        print(e.sequence_ids, e.n_sequences, len(e), json.loads(e.__getstate__()) == json.loads(copy.copy(e).__getstate__()))
        for look in (e.token_to_sequence, e.token_to_chars, e.token_to_word):
            print([look(n) for n in range(len(e) + 2)])
        for look in (e.word_to_tokens, e.word_to_chars, e.char_to_token, e.char_to_word):
            print([look(n, sequence) for sequence in range(3) for n in range(14)])
        for part in e.overflowing:
            show(part)

    t = bert()
    show(Encoding())
    for e in t.encode_batch([*TEXTS, tuple(TEXTS[:2]), TEXTS[1:3]]) + t.encode_batch_fast(TEXTS[:1]):
        show(e)
    show(t.encode(["The", "dogs sat"], is_pretokenized=True, add_special_tokens=False))
    t.enable_truncation(9, stride=2, strategy="only_second")
    t.enable_padding(direction="left", pad_to_multiple_of=4)
    print(t.truncation, t.padding)
    show(t.encode("a cat", TEXTS[2]))
    t.no_padding(), t.no_truncation()
    e = t.encode(TEXTS[0], add_special_tokens=False)
    e.truncate(4, stride=1), e.pad(6, pad_token="_")
    show(e)
    show(Encoding.merge([t.encode("cats"), t.encode("a dog")], growing_offsets=True))
    show(pickle.loads(pickle.dumps(t.post_process(*Tokenizer(t.model).encode_batch(["a", "mat"])))))
    ids = t.encode(TEXTS[2]).ids
    print([t.decode(each) for each in (ids, tuple(ids), np.array(ids), [*np.array(ids)])])
    stream = decoders.DecodeStream(skip_special_tokens=True)
    print(t.decode_batch([ids, []], skip_special_tokens=False), [stream.step(t, n) for n in ids])
    print([(each.id, each.value, each.offsets, each.as_tuple()) for each in t.model.tokenize("cats")])
"""

CHANGING = """
    t = bert()
    def look():
        print(t.get_vocab_size(), t.padding, t.encode_special_tokens, t.model.unk_token, t.get_added_tokens_decoder())
        print([t.id_to_token(n) for n in range(40)], [t.token_to_id(word) for word in [*WORDS, *"qwertyuiop", "<x>"]])
        print(t.encode("The <x> Zebra sat").tokens, t.num_special_tokens_to_add(True), t.normalizer)
    look()
    token, copied = AddedToken("<x>", lstrip=True), copy.deepcopy(t)
    print(t.add_special_tokens([token]), t.add_tokens(["Zebra", AddedToken("q", single_word=True)]), repr(token))
    look()
    t.model.unk_token, t.encode_special_tokens, t.post_processor = "[PAD]", True, None
    t.normalizer[2] = normalizers.Replace(Regex("[A-Z]"), "t")
    t.enable_padding(length=8)
    look()
    print(copied.to_str() == bert().to_str(), pickle.loads(pickle.dumps(t)).to_str() == t.to_str(), t)
    print(type(t.model), isinstance(t.model, models.Model), [type(each) for each in t.normalizer], len(t.normalizer))
    plain = AddedToken("a")
    plain.special = True
    print(repr(plain), plain == AddedToken("a", special=True), plain != AddedToken("a"), repr(copy.deepcopy(plain)))
    print(len({plain, AddedToken("a"), AddedToken("a")}), str(plain), plain.__getstate__(), tokenizers.__version__)
    split = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.Split(Regex(r"\\p{P}"), "isolated")])
    print(pickle.loads(pickle.dumps(split)).pre_tokenize_str(TEXTS[2]), sorted(pre_tokenizers.ByteLevel.alphabet())[-3:])
    unigram = Tokenizer(models.Unigram([("<unk>", 0.0), ("a", -1.5), ("ab", -0.1)], 0))
    print(unigram.encode("aabc").ids, unigram.model.save("."), Path("unigram.json").read_text())
    for action in (
        lambda: t.encode(None), lambda: t.decode([-1]), lambda: t.enable_truncation(2, stride=5), lambda: Regex("("),
        lambda: Tokenizer.from_str("{}"), lambda: models.BPE({"a": 0}, [("a", "b")]), lambda: pickle.dumps(Regex("a")),
        lambda: t.normalizer[3], lambda: setattr(t, "padding", 1), lambda: models.BPE("v", []), lambda: t.id_to_token(99),
    ):
        attempt(action)
"""

TRAINING = """
    Path("corpus.txt").write_bytes("the cat sat\\r\\non thé mat\\rand the cats\\nsat on that mat".encode())
    t = Tokenizer(models.BPE(unk_token="?"))
    t.pre_tokenizer = pre_tokenizers.ByteLevel()
    t.train(["corpus.txt"], trainers.BpeTrainer(vocab_size=30, special_tokens=["?"], show_progress=False))
    t.save("t.json")
    print(Path("t.json").read_text(), Tokenizer.from_file("t.json").encode("the mats").tokens)
    vocab, merges = t.model.save(".", "bpe")
    print(vocab, merges, Path(vocab).read_text(), Path(merges).read_text(), models.BPE.read_file(vocab, merges)[1])
    print(models.BPE(vocab, merges, unk_token="?"), models.BPE.from_file(vocab, merges), models.WordLevel(vocab=vocab))
    whole = tokenizers.ByteLevelBPETokenizer()
    whole.train_from_iterator((TEXTS[n : n + 2] for n in (0, 2, 0)), vocab_size=270, show_progress=False)
    print(whole.encode(TEXTS[1]).ids, whole.decode(whole.encode(TEXTS[1]).ids), whole)
    (path,) = bert().model.save(".")
    print(tokenizers.BertWordPieceTokenizer(path).encode(*TEXTS[:2]).tokens, models.WordPiece(path, unk_token="a"))
"""


def test_encodings_changes_and_training_are_the_librarys():
    same(script(SERVED_TOKENIZERS, COMMON, ENCODING, CHANGING, TRAINING))


def test_pickles_open_with_the_real_library_and_workers_tokenize(tmp_path):
    saving = """
        t = bert()
        class Texts:
            def __init__(self): self.tokenizer = t
            def __len__(self): return 2
            def __getitem__(self, n): return torch.tensor(self.tokenizer.encode(WORDS[4 + n]).ids)
        print([each.tolist() for each in torch.utils.data.DataLoader(Texts(), num_workers=2)], t.encode("on").ids)
        Path("kept").write_bytes(pickle.dumps([t, t.encode("cats"), AddedToken("x", special=True)]))
    """
    assert yard(script(SERVED_TOKENIZERS, COMMON, saving), tmp_path).lines == [
        "[[[2, 4, 3]], [[2, 5, 3]]] [2, 8, 3]"
    ]
    opening = (
        't, e, x = pickle.loads(Path("kept").read_bytes()); print(t.encode("cats").ids == e.ids, x.special)'
    )
    assert native(script(COMMON, opening), tmp_path).lines == ["True True"]


def test_round_trips_are_few_and_objects_are_freed():
    counting = """
        from torchyard_client.transport.session import session
        def cost(action):
            before = torch.yard.stats()
            action()
            return [torch.yard.stats()[name] - before[name] for name in ("round_trips", "bytes_sent", "bytes_received")]
        t = Tokenizer(models.WordLevel({f"w{n}": n for n in range(5000)}, "w0"))
        print(cost(lambda: [(e.ids, e.offsets, e.char_to_token(0)) for e in t.encode_batch(["w1"] * 500)])[0])
        print(cost(lambda: [(t.padding, t.get_vocab_size()) for _ in range(50)])[0])
        print(cost(lambda: [t.token_to_id(t.id_to_token(n)) for n in range(5000)])[0] < 60)
        print(max(cost(lambda: copy.deepcopy(t).model)) < 300)
        from torchyard_client.tokenizing.remote import _Handle
        number = t._handle.id
        stale, t = copy.copy(t), None
        session.flush()
        stale._handle = _Handle(number)
        attempt(stale.to_str)
    """
    *costs, freed = yard(script(SERVED_TOKENIZERS, COMMON, counting)).lines
    assert costs == ["1", "2", "True", "True"]
    assert "no object or class of the tokenizers library" in freed


def test_no_path_or_code_reaches_the_engine_and_its_log_stays_clean(tmp_path):
    refused = """
        from torchyard.wire import tokenizing as wire
        from torchyard_client.tokenizing.remote import call
        t = bert()
        Path("vocab.txt").write_text("a")
        for question in (
            (wire.METHOD, t, "save", ["out.json"]), (wire.METHOD, t, "train", [["vocab.txt"]]),
            (wire.STATIC, "Tokenizer", "from_file", ["vocab.txt"]), (wire.METHOD, t.model, "save", ["."]),
            (wire.GET, t, "__dict__"), (wire.GET, t, "__class__"), (wire.METHOD, "text", "strip"),
            (wire.NEW, "models.WordPiece", "", ["vocab.txt"]),
            (wire.NEW, "models.WordLevel", "", [], {"vocab": "vocab.txt"}),
        ):
            attempt(lambda: call(*question))
        attempt(lambda: pre_tokenizers.PreTokenizer.custom(object()))
        attempt(lambda: tokenizers.PreTokenizedString("a").split(print))
        attempt(lambda: pre_tokenizers.FixedLength(0).pre_tokenize_str("abc"))
        wire.MAX_CALL_BYTES = 2**20
        attempt(lambda: t.train_from_iterator(iter(lambda: "more " * 1000, None)))
        attempt(lambda: torch.compile(lambda x: x + len(t.encode("a")))(torch.ones(1)))
        t.enable_padding(words_for_the_log=1)
        print(t.encode("cat").ids)
    """
    run = yard(script(SERVED_TOKENIZERS, COMMON, refused), tmp_path)
    *guarded, custom, callback, panic, endless, compiled, alive = run.lines
    assert [line.split()[0] for line in guarded] == ["RuntimeError"] * 9
    assert all("not allowed" in line or "never as paths" in line or "no object" in line for line in guarded)
    assert "cannot call your Python" in custom
    assert callback == custom
    assert panic.startswith("RuntimeError The tokenizers library panicked")
    assert endless.startswith("MemoryError One call of a tokenizer may take or give 1 MiB")
    assert (compiled, alive) == ("tensor([4.])", "[2, 5, 3]")
    assert "words_for_the_log" not in run.out + run.err
    assert not (tmp_path / "out.json").exists()


@pytest.mark.long
def test_a_regex_that_blows_up_raises_and_the_engine_goes_on():
    splitting = """
        split = pre_tokenizers.Split(Regex(r"(a+)+$|(a|aa)+\\2b"), "isolated")
        attempt(lambda: split.pre_tokenize_str("a" * 80 + "!"))
        print(bert().encode("cat").ids)
    """
    refusal, alive = yard(script(SERVED_TOKENIZERS, COMMON, splitting)).lines
    assert refusal.startswith("RuntimeError The tokenizers library panicked: Onig: Regex search error")
    assert alive == "[2, 5, 3]"


@pytest.mark.long
def test_an_engine_without_the_library_says_so_and_goes_on():
    asking = "attempt(bert)\nprint(torch.ones(2).sum())"
    refusal, alive = yard(script(SERVED_TOKENIZERS, COMMON, asking), before=without_libraries).lines
    assert refusal.startswith("ImportError The machine that runs this script's engine lacks the tokenizers")
    assert alive == "tensor(2.)"


@pytest.mark.long
def test_transformers_real_tokenizers():
    using = """
        import hashlib, transformers as hf
        for name in ("distilbert/distilgpt2", "distilbert/distilbert-base-uncased", "google-t5/t5-small"):
            t = hf.AutoTokenizer.from_pretrained(name)
            t.add_special_tokens({"pad_token": "<pad>", "extra_special_tokens": ["<x>"]})
            batch = t(
                TEXTS[:2], TEXTS[1:3], padding=True, truncation=True, max_length=20, stride=2,
                return_overflowing_tokens=True, return_offsets_mapping=True,
            )
            print(t.special_tokens_map, len(t), batch, batch.word_ids(1), t.batch_decode(batch.input_ids))
            print(t.tokenize("a <x> b"), t.convert_ids_to_tokens(range(300, 400)), t.convert_tokens_to_string(["a", "b"]))
            t.save_pretrained("saved")
            print(hashlib.md5(Path("saved/tokenizer.json").read_bytes()).hexdigest())
            for other in (hf.AutoTokenizer.from_pretrained("saved"), pickle.loads(pickle.dumps(t))):
                print(other(TEXTS[1] + "<x>").input_ids)
        t = hf.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        t = t.train_new_from_iterator([TEXTS], 280, show_progress=False)
        print(t.tokenize(TEXTS[0]))
        whole = Tokenizer.from_pretrained("distilbert/distilgpt2").encode_batch([" ".join(TEXTS) * 3000] * 5 + ["x" * 9] * 9)
        print(hashlib.md5(str([(e.ids, e.offsets) for e in whole]).encode()).hexdigest())
        print(len(Tokenizer(models.WordLevel({"?": 0}, "?")).encode("long " * 2_000_000)))
    """
    same(script(SERVED_TOKENIZERS, COMMON, using))
