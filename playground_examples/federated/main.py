"""Federated learning

Members learn one curve together, and each sees only its own stretch of it.
They share weights, never points. Invite real people too.

In a round, every member trains a copy of the model on its own points. The
copies are then averaged, each weighted by its number of points. Untick a
member and start again to see what only that member knew.

"Invite people" moves the averaging to the server and prints a link. Whoever
opens it and presses Run is a member, and can click to add points. The server
keeps those rounds, and the next invitation goes on from them.
"""

import itertools
import random

import plots
import ui
from members import Learner, new_model
from torch.yard import federated

name = "One curve together"
frames_a_round = 20
deadline_seconds = 10

model = new_model()
experiment = None  # until people are invited
rounds_left = 30
history = []  # the loss of each round
frames = itertools.count()

is_guest = federated.Experiment.is_invited(name)
if is_guest:
    experiment = federated.Experiment(name, model)
    start = random.uniform(-3, 1.5)
    learners = [Learner("", start, start + 1.5, random.randint(10, 40))]
    learners[0].join(experiment)
    print(f"You are {learners[0].name}. Click to add points of your own.")
else:
    random.seed(0)
    learners = [
        Learner("West", -3.0, -1.4, 45),
        Learner("Hill", -1.6, 0.1, 20),
        Learner("Lake", -0.1, 1.6, 60),
        Learner("East", 1.4, 3.0, 30),
    ]
members = [(learner.name, "waiting") for learner in learners]


def round_alone(taking_part, epochs):
    """Federated averaging, which the server does once people are invited."""
    total = sum(learner.samples for learner in taking_part)
    average = dict.fromkeys(model.state_dict(), 0)
    loss = 0
    for learner in taking_part:
        learner.model.load_state_dict(model.state_dict())
        share = learner.samples / total
        loss += share * learner.train(epochs)[-1]
        for key, tensor in learner.model.state_dict().items():
            average[key] += share * tensor
    model.load_state_dict(average)
    ui.log("loss/members", loss, len(history) + 1)
    note(loss)


def follow_server(taking_part):
    """Answer an open round, and say whether the next could begin."""
    global members
    status = experiment.status()
    members = status.members
    for learner in learners:
        if (learner.name, "removed") in members:
            continue
        if learner in taking_part:
            if due := learner.member.poll():
                learner.member.send(learner.samples, learner.train(due.epochs))
        elif learner.name in status.present:
            learner.member.leave()
            return False
    if len(status.rounds) != len(history):
        experiment.load()
        if len(status.rounds) < len(history):  # the manager has begun again
            history.clear()
        for ended in status.rounds[len(history) :]:
            note(ended["loss"])
    return status.round is None and bool(status.present)


def note(loss):
    history.append(loss)
    if loss is not None and (len(history) == 1 or len(history) % 5 == 0):
        print(f"round {len(history):3d}   loss {loss:.4f}")


def open_experiment(blank, fresh):
    """A fresh start keeps the old rounds, under Experiments in the menu."""
    try:
        return federated.Experiment(name, blank, fresh=fresh)
    except federated.Refused as refusal:
        if refusal.reason != "other-model":
            raise
        print("The model has changed, so the rounds count from 1 again.")
        return federated.Experiment(name, blank, fresh=True)


def start_again(with_people, fresh=True):
    global model, experiment, rounds_left
    blank = new_model()
    if with_people:
        try:
            experiment = open_experiment(blank, fresh)
        except federated.Refused as refusal:
            print(refusal)
            return
        print(f"Send this link, then play some rounds: {experiment.link}")
        print(
            "Manage, above, has a link for people who are new to this server."
        )
        for learner in learners:
            learner.join(experiment)
    model, rounds_left = blank, 0 if with_people else 30
    history.clear()


def update():
    global rounds_left, members
    is_due = next(frames) % frames_a_round == 0
    if is_guest:
        if is_due:
            follow_server(learners)
        return

    epochs = ui.slider("Local epochs", 1, 30, 10)
    if ui.action("Play 10 rounds"):
        rounds_left += 10
    if ui.action("Start again"):
        start_again(with_people=experiment is not None)
    if ui.action("Invite people", shown=experiment is None):
        start_again(with_people=True, fresh=False)
    taking_part = [
        learner
        for learner in learners
        if ui.checkbox(learner.name, True, group="Simulated members")
    ]

    if is_due and experiment is None:
        members = [
            (learner.name, "waiting" if learner in taking_part else "left")
            for learner in learners
        ]
        if rounds_left and taking_part:
            rounds_left -= 1
            round_alone(taking_part, epochs)
    elif is_due and follow_server(taking_part) and rounds_left:
        try:
            experiment.start_round(epochs, deadline_seconds)
            rounds_left -= 1
        except federated.Refused as refusal:  # Manage can start and end too
            if refusal.reason != "round-open":
                print(refusal)
                rounds_left = 0


def on_click(x, y):
    if is_guest and y < plots.BOTTOM:
        learners[0].points.append(plots.value_at(x, y))


def draw():
    ui.clear("#11141b")
    plots.curves(model, learners, len(history))
    plots.roster(members, learners)


ui.canvas(640, 400)
