"""`torch.fx`, which is PyTorch's own Python over our list of nodes, and the protocol that it traces by."""

from support.scripts import same


def test_a_module_is_traced_rewritten_and_run():
    same("""
        import copy, operator, pickle, torch.fx as fx
        from torch.fx.passes.shape_prop import ShapeProp

        @fx.wrap
        def halve_if_wide(x):
            return x / 2 if x.shape[1] > 2 else x

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.linear, self.scale = nn.Linear(3, 4), nn.Parameter(torch.ones(4))
                self.register_buffer("table", torch.randn(5, 4))
            def forward(self, x, rows):
                torch._assert(x.ndim == 2, "a batch is wanted")
                unused = x.sin()
                y = F.gelu(self.linear(x)) * self.scale + self.table[rows].to(x.dtype)
                return {"y": halve_if_wide(torch.cat([torch.relu(y), self.table[0] + y], 1))[:, 1:], "n": torch.numel(y)}

        net, inputs = Net(), (torch.randn(2, 3), torch.tensor([0, 4]))
        traced = fx.symbolic_trace(net)
        print([(node.op, node.name, len(node.users)) for node in traced.graph.nodes], traced(*inputs), net(*inputs))
        for node in traced.graph.find_nodes(op="call_function", target=torch.relu):
            with traced.graph.inserting_after(node):
                node.replace_all_uses_with(traced.graph.call_function(torch.tanh, node.args))
            traced.graph.erase_node(node)
        traced.graph.eliminate_dead_code()
        fx.replace_pattern(traced, lambda x: torch.tanh(x), lambda x: torch.sigmoid(x) - 1)
        traced.graph.lint()
        traced.recompile()
        nodes = list(traced.graph.nodes)
        print([node.name for node in nodes], sorted(reversed(nodes)) == nodes)
        ShapeProp(traced).propagate(*inputs)
        print([node.meta["tensor_meta"] for node in nodes if node.op == "call_module"])
        print(fx.Interpreter(traced).run(*inputs), copy.deepcopy(traced)(*inputs))
        small = fx.symbolic_trace(nn.Sequential(nn.Linear(3, 2), nn.ReLU()))
        print(small.code, small.graph, pickle.loads(pickle.dumps(small))(inputs[0]))
        ShapeProp(small).propagate(inputs[0])
        print(small.print_readable(print_output=False).count("f32[2, 2]"))
        try:
            fx.symbolic_trace(lambda x: x if x.sum() > 0 else -x)
        except fx.proxy.TraceError as error:
            print(error)
    """)


def test_a_function_mode_takes_over_calls():
    same("""
        from torch.overrides import TorchFunctionMode

        class NoInit(TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                if func is torch.tensor:
                    return func(*args, dtype=torch.float64)
                if getattr(func, "__module__", None) == "torch.nn.init":
                    return (kwargs.get("tensor") if kwargs else args[0]).data.fill_(2)
                return func(*args, **(kwargs or {}))

        class Names(TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                names.append(func.__name__.strip("_"))
                return func(*args, **(kwargs or {}))

        names, x = [], torch.ones(2)
        with NoInit():
            layer, made = nn.Linear(2, 1), torch.tensor([1, 2])
            with Names():
                y = F.softmax(torch.exp(x + 1)[:1].double().mul(3), 0)
        print(layer.weight, made, y, names, torch.tensor([1]))
    """)


def test_custom_operators_are_found_by_name():
    same("""
        @torch.library.custom_op("lesson::square", mutates_args=())
        def square(x: torch.Tensor) -> torch.Tensor:
            return x * x

        torch.library.register_fake("lesson::square", lambda x: torch.empty_like(x))
        torch.library.register_autograd(
            "lesson::square", lambda ctx, grad: 2 * ctx.saved_tensors[0] * grad,
            setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
        )
        x = torch.tensor([3.0], requires_grad=True)
        (torch.ops.lesson.square(x) + torch.ops.lesson.square.default(x)).backward()
        print(x.grad, hasattr(torch.ops.lesson, "cube"), hasattr(torch.ops.aten, "cube"), torch.ops.aten.add.Tensor)
        print("Scalar" in torch.ops.aten._foreach_maximum_.overloads())
    """)
