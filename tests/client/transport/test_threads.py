"""A script's threads share one session, and each has its own modes."""

from support.scripts import same, yard


def test_threads_train_and_read_at_once():
    same("""
        import sys, numpy as np
        from concurrent.futures import ThreadPoolExecutor
        from torch.utils.checkpoint import checkpoint
        from torch.utils.data import DataLoader
        sys.setswitchinterval(1e-5)

        def train(seed):
            generator = torch.Generator().manual_seed(seed)
            weight = torch.randn(4, 4, generator=generator).requires_grad_()
            rows = torch.randn(12, 4, generator=generator)
            class Rows:
                __len__, __getitem__ = lambda _: 12, lambda _, index: rows[index] * 2
            optimizer, total = torch.optim.Adam([weight], 0.1), torch.from_numpy(np.zeros(1))
            def forward(x):
                return (x @ weight).tanh().square().mean()
            step = torch.compile(forward) if seed == 3 and hasattr(torch, "yard") else forward
            for _ in range(8):
                for x in DataLoader(Rows(), 3 + seed % 2, generator=generator):
                    loss = checkpoint(forward, x, use_reentrant=False, preserve_rng_state=False) if seed < 2 else step(x)
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    total += loss.item()
            return weight.tolist(), total.numpy()

        with ThreadPoolExecutor(4) as pool:
            print(*pool.map(train, range(4)))
    """)


def test_each_thread_has_its_own_modes_and_all_share_the_default_dtype():
    same("""
        from concurrent.futures import ThreadPoolExecutor
        weight = torch.ones(2, 2, requires_grad=True)

        def look():
            product = weight @ weight
            return product.requires_grad, product.dtype, product.is_inference(), torch.ones(1), torch.is_grad_enabled()

        with ThreadPoolExecutor(1) as pool:
            for mode in (torch.no_grad(), torch.inference_mode(), torch.autocast("cpu"), torch.device("meta")):
                with mode:
                    print(look(), pool.submit(look).result())
            pool.submit(lambda: torch.set_grad_enabled(False)).result()
            torch.set_default_dtype(torch.float64)
            print(look(), pool.submit(look).result())
            pool.submit(torch.set_default_dtype, torch.float16).result()
            print(look())
    """)


def test_a_workers_data_set_may_wait_for_a_pool():
    run = yard("""
        from concurrent.futures import ThreadPoolExecutor
        class Pooled(torch.utils.data.Dataset):
            def __len__(self):
                return 4
            def __getitem__(self, index):
                with ThreadPoolExecutor(2) as pool:
                    return sum(pool.map(lambda n: torch.tensor(n * index), range(3)))
        print([batch.tolist() for batch in torch.utils.data.DataLoader(Pooled(), 2, num_workers=2)])
    """)
    assert run.lines == ["[[0, 3], [6, 9]]"]


def test_the_main_thread_hears_of_its_late_error_though_another_thread_met_it_first():
    run = yard("""
        import threading
        x, total = torch.ones(2), torch.zeros(2)
        for index in (0, 5):
            x[torch.tensor([index])]
            total += 1
        other = threading.Thread(target=lambda: torch.ones(2).tolist())
        other.start()
        other.join()
        print(total)
    """)
    assert (run.status, run.out) == (1, "")
    assert run.err.count("IndexError: index 5 is out of bounds") == 2
