"""Copies that stand where PyTorch shares memory must not swallow a write or a gradient."""

from support.scripts import yard


def test_a_write_or_a_gradient_that_would_be_lost_raises():
    source = """
        places, w = torch.tensor([[0, 1]]), torch.ones(2, requires_grad=True)
        sparse = torch.sparse_coo_tensor(places, torch.ones(2), (3,))
        rows, wave = torch.eye(2).to_sparse_csr(), (w * 2).sin()
        for attempt in (
            lambda: places.add_(1),
            lambda: sparse._indices()[0].zero_(),
            lambda: rows.col_indices().zero_(),
            lambda: wave.grad_fn._saved_self.data.zero_(),
            lambda: (wave.grad_fn._saved_self * w).sum().backward(),
        ):
            try: attempt()
            except NotImplementedError: print("refused")
        print(sparse._indices().clone().add_(1).tolist(), w[sparse._indices()[0]].sum().item())
        del sparse
        print(places.zero_().tolist())
    """
    assert yard(source).lines == [*5 * ["refused"], "[[1, 2]] 2.0", "[[0, 0]]"]
