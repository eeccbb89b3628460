import pytest

from support.scripts import ROOT, native, same, yard

SETUP = """
    model = nn.Sequential(nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, 1))
    unused = nn.Linear(2, 2)
    parameters = [*model.parameters(), *unused.parameters()]
    x, y = torch.randn(16, 4), torch.randn(16, 1)
    def step(x, y):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        return loss
    def show():
        state = [t for p in parameters for t in optimizer.state.get(p, {}).values()]
        for tensor in (*model.state_dict().values(), unused.weight, model[0].weight.grad, *state, torch.rand(1)):
            print(*tensor.flatten().tolist())
    optimizer = torch.optim.Adam(parameters, 0.01)
"""


def numbers(run):
    return [float(word) for line in run.lines for word in line.split()]


def assert_agree(prepared, plain, setup=""):
    ours, expected = (
        yard(f"{SETUP}{setup}\n{prepared}\n    show()"),
        native(f"{SETUP}{setup}\n{plain}\n    show()"),
    )
    assert numbers(ours) == pytest.approx(numbers(expected), rel=1e-4, abs=1e-6)


def test_callbacks_run_in_order_after_the_entry_code_with_values_fetched():
    lines = yard("""
        trips = lambda: torch.yard.stats()["round_trips"]
        double = torch.compile(lambda t: {"twice": t * 2, "both": (t, [t + 1])}, training=True, mode="default")
        def done(result):
            before = trips()
            values = result["twice"].item(), result["both"][1][0].item()
            print(values, trips() - before, result.backend.endswith("on CPU"), result.stats["replayed"])
        for value in (1.0, 2.0, 3.0):
            double(torch.tensor(value)).submit(done)
        print("entry ends")
    """).lines
    assert lines == [
        "entry ends",
        "(2.0, 2.0) 0 True False",
        "(4.0, 3.0) 0 True False",
        "(6.0, 4.0) 0 True True",
    ]


def test_a_compiled_call_returns_the_very_objects_that_its_function_did():
    same("""
        import collections, dataclasses
        compile = lambda function: torch.compile(function, backend="eager")
        Pair, Box = collections.namedtuple("Pair", "a b"), dataclasses.make_dataclass("Box", ["t"])
        w, log = torch.ones(2, requires_grad=True), {}
        def everything(x):
            hidden = x * w
            log["last"] = hidden
            return w, hidden, hidden.square().sum(), log
        kept, hidden, loss, same_log = result = compile(everything)(torch.arange(2.0))
        print(kept is w, same_log is log, log["last"] is hidden, type(result) is tuple)
        print(torch.autograd.grad(loss, (hidden, kept)))
        for make in (lambda t: Pair(t, 1), lambda t: collections.defaultdict(int, a=t), Box, lambda t: t.max(0)):
            print(type(compile(make)(w)) is type(make(w)))
    """)


def test_a_script_that_submits_gets_containers_that_behave_as_their_own_types():
    lines = yard("""
        import collections, copy
        class Record(dict):
            def __init__(self, loss):
                super().__init__(loss=loss)
                self.__dict__ = self
        Pair, t = collections.namedtuple("Pair", "a b"), torch.ones(())
        counts = torch.compile(lambda: collections.defaultdict(list, a=t))()
        print(counts["new"], counts["a"] is t, copy.copy(counts).default_factory)
        torch.compile(lambda: Pair(t, 2))().submit(lambda pair: print(pair, isinstance(pair, Pair)))
        torch.compile(Record)(t).submit(lambda record: print(list(record), record.loss))
        torch.compile(lambda: t.expand(2).max(0))().submit(lambda best: print(best.values))
        t += 1
    """).lines
    assert lines == [
        "[] True <class 'list'>",
        "Pair(a=tensor(1.), b=2) True",
        "['loss'] tensor(1.)",
        "tensor(1.)",
    ]


def test_a_submitted_result_reports_its_values_as_they_were_and_never_waits():
    lines = yard("""
        trips = lambda: torch.yard.stats()["round_trips"]
        small, large, heard = torch.zeros(3), torch.zeros(2**19), []
        advance = torch.compile(lambda: (small.add_(1), large.add_(1)))
        advance()
        before = trips()
        for _ in range(3):
            last = advance().submit(heard.append)
        print(trips() - before)
        def finish(_):
            before = trips()
            print(last[0].tolist(), trips() - before, [(a[0].item(), b[-1].item()) for a, b in heard])
        torch.ones(1).submit(finish)
    """).lines
    assert lines == ["0", "[4.0, 4.0, 4.0] 0 [(2.0, 2.0), (3.0, 3.0), (4.0, 4.0)]"]


def test_the_lines_that_people_write_around_compile_run():
    same("""
        import torch._dynamo.config, torch._inductor.config as inductor
        from torch._dynamo.eval_frame import OptimizedModule
        inductor.triton.cudagraphs = inductor.coordinate_descent_tuning = False
        torch._dynamo.config.cache_size_limit += 8
        torch._logging.set_logs(recompiles=False)
        layers, x = nn.Sequential(nn.Linear(2, 2), nn.Dropout()).eval(), torch.ones(3, 2)
        model = torch.compiler.compile(layers, backend="eager")
        torch._dynamo.mark_dynamic(x, 0)
        with torch.compiler.set_stance("force_eager"), torch._dynamo.config.patch(verbose=True):
            print(model(x), torch._dynamo.config.verbose)
        print(torch._dynamo.config.verbose, isinstance(model, OptimizedModule), len(model), model.training)
        import torch._functorch.config
        torch._functorch.config.donated_buffer = False
        print(torch._dynamo.is_dynamo_supported(), list(torch.compile(disable=True)(layers).state_dict()))
        layers.train()
        layers.note = 1
        del model.note
        print(model.training, "append" in dir(model), hasattr(layers, "note"))
        layers.eval().compile(backend="eager")
        print(layers(x), torch._dynamo.optimize("eager")(torch.sin)(x), "inductor" in torch.compiler.list_backends())
    """)


def test_a_backend_of_the_scripts_own_is_refused_since_it_would_never_be_called():
    assert "A backend of your own is not available" in yard("torch.compile(abs, backend=print)").err


def test_an_awaited_result_is_a_copy_and_can_be_differentiated():
    lines = yard("""
        w = torch.ones(2, requires_grad=True)
        kept = await torch.compile(lambda: w)()
        with torch.no_grad():
            w += 1
        layer = torch.compile(nn.Linear(2, 1))
        (await layer(w)).sum().backward()
        print(kept.tolist(), torch.equal(w.grad, layer.weight[0]), list(layer.state_dict()))
    """).lines
    assert lines == ["[1.0, 1.0] True ['_orig_mod.weight', '_orig_mod.bias']"]


def test_a_result_that_is_a_container_can_be_saved_and_copied():
    lines = yard("""
        import copy
        torch.save(torch.compile(lambda: {"a": torch.ones(1)})(), "result.pt")
        print(dict(torch.load("result.pt")), copy.deepcopy(torch.compile(lambda: (torch.ones(1), 2))()))
    """).lines
    assert lines == ["{'a': tensor([1.])} (tensor([1.]), 2)"]


def test_a_recording_seen_before_goes_as_its_number_and_changed_numbers():
    lines = yard("""
        def chain(t, scale):
            for _ in range(200):
                t = t + 1.5
            return t * scale
        compiled, t = torch.compile(chain), torch.zeros(())
        for scale in (1.0, 1.0, 2.0, 0.0, -0.0):
            before = torch.yard.stats()["bytes_sent"]
            value = compiled(t, scale).item()
        print(value, torch.yard.stats()["bytes_sent"] - before < 100, compiled(t, 3.0).item())
    """).lines
    assert lines == ["-0.0 True 900.0"]


def test_a_failure_goes_to_on_error_and_later_submissions_go_on():
    lines = yard("""
        table = torch.arange(3.)
        pick = torch.compile(lambda index: table.gather(0, index))
        for index in (0, 9, 2):
            pick(torch.tensor([index])).submit(lambda r: print(r.item()), lambda e: print(str(e)[:24]))
    """).lines
    assert lines == ["0.0", "index 9 is out of bounds", "2.0"]


@pytest.mark.parametrize(
    "optimizer",
    [
        "SGD(parameters, 0.05)",
        "SGD(parameters, 0.05, momentum=0.9, dampening=0.5, weight_decay=0.1)",
        "AdamW(parameters, 0.01, amsgrad=True, maximize=True)",
        "Adam([{'params': parameters[:2], 'lr': 0.02}, {'params': parameters[2:]}], weight_decay=0.1)",
        *(f"{name}(parameters)" for name in ("Adagrad", "Adadelta", "NAdam", "ASGD", "Rprop", "Adafactor")),
    ],
)
def test_prepare_and_n_steps_equal_n_native_steps(optimizer):
    assert_agree(
        "    prepared = torch.compile(step).prepare(x, y)\n    print(prepared.run(10).item())",
        "    print([step(x, y) for _ in range(10)][-1].item())",
        f"    optimizer = torch.optim.{optimizer}",
    )


def test_plain_and_prepared_steps_mix_and_follow_new_settings_and_batches():
    steps = """
    batches = [(torch.randn(16, 4), y) for _ in range(3)]
    step(x, y)
    PREPARE
    optimizer.param_groups[0]["lr"] = 0.03
    print(*[loss.item() for loss in MANY])
    step(x, y)
    optimizer.load_state_dict(optimizer.state_dict())
    print(ONE.item())"""
    prepared = {
        "PREPARE": "p = torch.compile(step).prepare(x, y)",
        "MANY": "p.steps(None, batches)",
        "ONE": "p.step()",
    }
    plain = {"PREPARE": "", "MANY": "[step(*batch) for batch in batches]", "ONE": "step(x, y)"}
    assert_agree(
        *(
            steps.replace("PREPARE", w["PREPARE"]).replace("MANY", w["MANY"]).replace("ONE", w["ONE"])
            for w in (prepared, plain)
        )
    )


def test_run_steps_a_scheduler_streams_every_loss_and_draws_its_own_batches():
    setup = """
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.05, total_steps=20)
    generator = torch.Generator().manual_seed(3)
    def sampled():
        rows = torch.randint(16, (8,), generator=generator)
        return step(x[rows], y[rows])"""
    assert_agree(
        "    torch.compile(sampled).prepare().run(20, lambda losses: print(*losses), scheduler)",
        "    for _ in range(20): print(sampled().item()); scheduler.step()",
        setup,
    )


def test_a_step_may_clip_accumulate_update_by_hand_and_use_autocast():
    setup = """
    average = torch.zeros(8, 4)
    def by_hand(x, y):
        model.zero_grad(set_to_none=False)
        for part in (slice(0, 8), slice(8, 16)):
            with torch.autocast("cpu"):
                loss = F.mse_loss(model(x[part]), y[part])
            loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        for p in model.parameters():
            p.data = p.data - 0.1 * p.grad
        average.lerp_(model[0].weight.detach(), 0.5)
        return norm"""
    ending = "\n    print(*average.flatten().tolist())"
    assert_agree(
        "    p = torch.compile(by_hand).prepare(x, y)\n    for _ in range(5): print(p.step().item())"
        + ending,
        "    for _ in range(5): print(by_hand(x, y).item())" + ending,
        setup,
    )


def test_a_step_may_ask_a_teacher_in_inference_mode():
    setup = """
    teacher = nn.Sequential(nn.Linear(4, 1), nn.BatchNorm1d(1))
    def distil(x):
        with torch.inference_mode():
            wanted = teacher(x)
        return step(x, wanted.clone())"""
    ending = """
    teacher(x).square().sum().backward()
    print(teacher[1].running_mean.item(), teacher[1].weight.grad.item())"""
    assert_agree(
        "    print(torch.compile(distil).prepare(x).run(3).item())" + ending,
        "    print([distil(x).item() for _ in range(3)][-1])" + ending,
        setup,
    )


def test_callbacks_wrong_arguments_and_disposal():
    lines = yard(f"""{SETUP}
    prepared = torch.compile(step).prepare(x, y, on_ready=lambda p: print("ready", p is prepared))
    prepared.step(lambda loss: print("step", loss.shape), x, y)
    prepared.steps(lambda losses: print("steps", len(losses)), [(x, y)] * 3)
    prepared.sync(lambda p: print("sync", p.backend.endswith("CPU")))
    torch.compile(lambda: x @ x).prepare(on_error=lambda error: print(type(error).__name__))
    print(prepared.run(10**6, on_progress=lambda losses: losses.step < 50).shape)
    for attempt in (lambda: prepared.step(None, x[:4], y), lambda: prepared.step(x, y), prepared.dispose, prepared.step):
        try:
            attempt()
        except Exception as error:
            print(str(error)[:77])
    """).lines
    assert lines == [
        "torch.Size([])",
        "Argument 1 was prepared as a float32 tensor of shape [16, 4] on cpu, but is n",
        "The first argument is the function that gets the result, or None; not a Tenso",
        "This prepared step has been disposed",
        *("ready True", "step torch.Size([])", "steps 3", "sync True", "RuntimeError"),
    ]


def test_a_failure_inside_a_prepared_step_names_the_recorded_line():
    run = yard("""
        table = torch.arange(3.)
        def pick(index):
            return table.gather(0, index)
        torch.compile(pick).prepare(torch.tensor([0])).step(None, torch.tensor([5])).item()
    """)
    assert "index 5 is out of bounds" in run.err
    assert "in the prepared step, at main.py, line 4" in run.err


def test_a_prepared_program_is_json_and_a_step_moves_no_weights():
    lines = yard(f"""{SETUP}
    import json
    prepared = torch.compile(step).prepare(x, y)
    program = json.loads(json.dumps(prepared.program, allow_nan=False))
    prepared.step().item()
    prepared.step().item()
    before = torch.yard.stats()
    prepared.run(500).item()
    spent = {{name: count - before[name] for name, count in torch.yard.stats().items()}}
    print(program["version"], program["ops"][-1]["op"], spent["round_trips"], spent["bytes_received"] < 50)
    """).lines
    assert lines == ["2 step 1 True"]


def test_the_documented_example_learns():
    page = (ROOT / "docs/learn/compiled.md").read_text()
    lines = yard(page.partition("```python\n")[2].partition("```")[0]).lines
    assert lines[-3].startswith("500 ")
    last, first = (float(line.split()[-1]) for line in lines[-2:])
    assert last < first / 50


def test_the_readmes_example_learns_frame_by_frame():
    example = (ROOT / "README.md").read_text().partition("```python\n")[2].partition("```")[0]
    report = "import atexit; atexit.register(lambda: print(losses[-1] < losses[0] / 10))\n"
    report += (
        "losses, step = [], update\ndef update(): step(); losses.append(F.mse_loss(model(x), x**2).item())"
    )
    assert yard(example + report, frames=100).lines == ["True"]
