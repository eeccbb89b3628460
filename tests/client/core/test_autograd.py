from support.scripts import same


def test_grad_and_higher_derivatives():
    same("""
        for _ in range(3):
            x, unused = torch.tensor([1., 2.], requires_grad=True), torch.ones(1, requires_grad=True)
            critic = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
            (slope,) = torch.autograd.grad(critic(x).sum(), x, create_graph=True)
            (slope.norm() - 1).square().backward()
            print(slope, x.grad, [p.grad for p in critic.parameters()])
            print(torch.autograd.grad((x * x).sum(), [x, unused], allow_unused=True))
            x.grad = None
            (x**3).sum().backward(create_graph=True)
            print(x.grad, torch.autograd.grad(x.grad.sum(), x))
            (x * unused).sum().backward(inputs=[unused])
            print(x.grad, unused.grad)
    """)


def test_autograd_functional_and_gradcheck():
    same("""
        from torch.autograd import functional, gradcheck, gradgradcheck
        x, v = torch.randn(3, dtype=torch.double), torch.ones(3, dtype=torch.double)
        f, g = lambda t: t.sin() * t.sum(), lambda t: (t**3).sum()
        for vectorize in (False, True):
            print(functional.jacobian(f, x, vectorize=vectorize), functional.hessian(g, x, vectorize=vectorize))
        print(functional.vjp(f, x, v), functional.jvp(f, x, v), functional.hvp(g, x, v), functional.vhp(g, x, v))
        print(gradcheck(f, x.requires_grad_()), gradgradcheck(f, x))
    """)


def test_custom_functions():
    same("""
        class Cube(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, scale):
                ctx.save_for_backward(x)
                ctx.scale = scale
                order = x.argsort()
                ctx.mark_non_differentiable(order)
                return x**3 * scale, order, "note"
            @staticmethod
            def backward(ctx, gradient, *_):
                (x,) = ctx.saved_tensors
                print("backward", gradient, ctx.needs_input_grad)
                return gradient * 3 * x**2 * ctx.scale, None
        class Exp(torch.autograd.Function):
            @staticmethod
            def forward(x):
                return x.exp()
            @staticmethod
            def setup_context(ctx, inputs, output):
                ctx.save_for_backward(output)
            @staticmethod
            def backward(ctx, gradient):
                return gradient * ctx.saved_tensors[0]
        class Reverse(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x.view_as(x))
            backward = staticmethod(lambda ctx, gradient: -gradient)
        class Same(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x, y: x)
            backward = staticmethod(lambda ctx, gradient: (gradient * 2, None))
        class Double(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.mark_dirty(x)
                return x.mul_(2)
            backward = staticmethod(lambda ctx, gradient: gradient * 2)
        for _ in range(3):
            x, other = torch.tensor([2., 1.], requires_grad=True), torch.ones(1, requires_grad=True)
            y, order, note = Cube.apply(x, 0.5)
            print(y, order, note)
            Double.apply(Same.apply(Reverse.apply(y), other) + 1).sum().backward()
            print(x.grad, other.grad)
            (slope,) = torch.autograd.grad(Exp.apply(x).sum(), x, create_graph=True)
            print(torch.autograd.grad(slope.sum(), x))
            inner = x * 1
            y = Cube.apply(inner, 1)[0]
            inner.add_(1)
            try:
                y.sum().backward()
            except RuntimeError as error:
                print(str(error)[:70])
    """)


def test_a_custom_operator():
    same("""
        @torch.library.custom_op("lesson::triple", mutates_args=())
        def triple(x: torch.Tensor, shift: float = 1.0) -> torch.Tensor:
            return x * 3 + shift
        triple.register_autograd(lambda ctx, gradient: (gradient * 3, None))
        x = torch.ones(2, requires_grad=True)
        print(y := triple(x, 2.0), torch.autograd.grad(y.sum(), x), triple(x.detach()))
    """)


def test_tensor_hooks_and_retained_gradients():
    same("""
        w = torch.ones(2, requires_grad=True)
        handle = w.register_hook(lambda gradient: gradient * 10)
        w.register_post_accumulate_grad_hook(lambda p: print("accumulated", p.grad.tolist()))
        for step in range(3):
            hidden = w * 2
            hidden.retain_grad()
            hidden.register_hook(print)
            (hidden * hidden).sum().backward()
            print(hidden.grad, w.grad, hidden.retains_grad)
            handle.remove()
        hidden = w * 2
        hidden.register_hook(lambda gradient: {}["missing"])
        try:
            hidden.sum().backward()
        except KeyError as error:
            print("KeyError", error, w.grad)
    """)


def test_module_hooks():
    same("""
        model = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1))
        model[0].register_forward_hook(lambda module, inputs, output: output * 2)
        model[2].register_full_backward_pre_hook(lambda module, outputs: (outputs[0] * 3,))
        model[2].register_full_backward_hook(lambda module, inputs, outputs: print(inputs, outputs))
        model[1].register_backward_hook(lambda module, inputs, outputs: (inputs[0].clamp(min=0),))
        for _ in range(2):
            model(torch.ones(2, 2)).sum().backward()
            print(model[0].weight.grad)
    """)


def test_walking_the_graph():
    same("""
        w = torch.ones(2, requires_grad=True)
        def walk(node):
            if node is not None:
                print(type(node).__name__, node.name(), getattr(node, "variable", None) is w)
                for child, number in node.next_functions:
                    walk(child)
        loss = (w * torch.ones(2) + w.relu()).sum()
        walk(loss.grad_fn)
        print(w.grad_fn, loss.grad_fn is loss.grad_fn, loss.is_leaf)
        (left, _), (right, _) = loss.grad_fn.next_functions[0][0].next_functions
        print(left is right, left.next_functions[0][0] is right.next_functions[0][0])
    """)


def test_mistakes_raise_at_their_line_even_after_streaming():
    same("""
        w = torch.ones(2, requires_grad=True)
        def twice():
            loss = (w * w).sum()
            loss.backward()
            loss.backward()
        for attempt in 2 * [
            lambda: (w * w).sum().backward(), twice, lambda: (w * w).backward(), lambda: w.add_(1),
            lambda: w[0].zero_(), lambda: torch.ones(1).backward(), lambda: w.long().requires_grad_(),
            lambda: setattr(w * 2, "requires_grad", False), lambda: setattr(w, "grad", torch.ones(3)),
        ]:
            try:
                attempt()
            except RuntimeError as error:
                print(error)
        print(w.grad)
    """)


def test_sparse_gradients_frozen_parameters_and_accumulation():
    same("""
        table, head = nn.Embedding(6, 2, sparse=True), nn.Linear(2, 1)
        optimizers = [torch.optim.SparseAdam(table.parameters()), torch.optim.SGD(head.parameters(), 0.1)]
        for step in range(6):
            head.bias.requires_grad_(step % 3 > 0)
            head(table(torch.tensor([step, 0]))).sum().backward()
            print(table.weight.grad.is_sparse, head.bias.grad)
            if step % 2:
                for optimizer in optimizers:
                    optimizer.step()
                    optimizer.zero_grad(set_to_none=step == 3)
        print(table.weight, head.weight)
    """)
