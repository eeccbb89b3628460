from examples.playing import plays


@plays("federated")
def test_the_average_learns_the_whole_curve_but_not_an_absent_members_part(example, user):
    import torch
    from members import wave

    def error(low, high):
        x = torch.linspace(low, high, 50).unsqueeze(1)
        return (
            (example.model(x).flatten() - torch.tensor([wave(each) for each in x.flatten().tolist()]))
            .square()
            .mean()
        )

    example.frames_a_round = 1
    assert error(-3, 3) > 0.25
    yield from user.until(lambda: len(example.history) == 20)
    assert error(-3, 3) < 0.005
    yield from user.choose({"Invite people": True})  # with no server it goes on alone
    assert example.experiment is None
    yield from user.choose({"Lake": False, "Start again": True})
    yield from user.until(lambda: len(example.history) == 10)
    assert error(-3, -0.5) < 0.02 < 0.1 < error(0.4, 1.1)
