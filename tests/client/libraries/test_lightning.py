"""Lightning and torchmetrics as published, against native PyTorch."""

from importlib.util import find_spec

import pytest

from support.libraries import COMMON, script
from support.scripts import same, yard
from support.second_device import GPUS

FITTING = """
    import lightning as L, torchmetrics
    from lightning.pytorch import callbacks, loggers
    from lightning.pytorch.utilities.model_summary import ModelSummary
    from torch.utils.data import DataLoader, TensorDataset

    class Classifier(L.LightningModule):
        def __init__(self, width=8, lr=0.05):
            super().__init__()
            self.save_hyperparameters()
            self.layers = nn.Sequential(nn.Linear(4, width), nn.BatchNorm1d(width), nn.Dropout(0.1), nn.Linear(width, 3))
            self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=3)
            self.example_input_array = torch.zeros(2, 4)
        def forward(self, x):
            return self.layers(x)
        def training_step(self, batch, index):
            loss = F.cross_entropy(self(batch[0]), batch[1])
            self.log("loss", loss, on_epoch=True)
            return loss
        def validation_step(self, batch, index):
            self.accuracy(self(batch[0]), batch[1])
            self.log_dict({"accuracy": self.accuracy, "val_loss": F.cross_entropy(self(batch[0]), batch[1])})
        def predict_step(self, batch, index):
            return self(batch[0])
        def configure_optimizers(self):
            optimizer = torch.optim.Adam(self.parameters(), self.hparams.lr)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]

    def trainer(epochs, **options):
        quiet = dict(enable_progress_bar=False, enable_model_summary=False, log_every_n_steps=1)
        return L.Trainer(max_epochs=epochs, gradient_clip_val=1, **quiet, **options)

    L.seed_everything(0)
    x = torch.randn(32, 4)
    data = TensorDataset(x, x[:, :3].argmax(1))
    training, validation = DataLoader(data, 8, shuffle=True), DataLoader(data, 16)
    best = callbacks.ModelCheckpoint("saved", monitor="val_loss", save_last=True)
    fitting = trainer(
        2, callbacks=[best, callbacks.EarlyStopping("val_loss"), callbacks.LearningRateMonitor()],
        logger=[loggers.CSVLogger("csv"), loggers.TensorBoardLogger("board")],
    )
    model = Classifier(width=6)
    print(ModelSummary(model, max_depth=2))
    fitting.fit(model, training, validation)
    print(open("csv/lightning_logs/version_0/metrics.csv").read())
    loaded = Classifier.load_from_checkpoint(best.best_model_path)
    show("predicted", fitting.predict(loaded, validation))
    resuming = trainer(4, logger=False, accumulate_grad_batches=2, precision="bf16-mixed")
    resuming.fit(model, training, validation, ckpt_path="saved/last.ckpt")
    print(resuming.global_step, resuming.validate(model, validation, verbose=False))
"""

LOGGED = """
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    events = EventAccumulator("board/lightning_logs/version_0").Reload()
    print([(event.step, event.value) for event in events.Scalars("val_loss")], sorted(events.PluginTagToContent("hparams")))
    with resuming.init_module(empty_init=True):
        print(Classifier().layers[0].weight.dtype)
"""

METRICS = """
    from torchmetrics import classification, image, regression, text
    scores, labels = torch.randn(3, 20, 4), torch.randint(4, (3, 20))
    collection = torchmetrics.MetricCollection({
        name: getattr(classification, f"Multiclass{name}")(num_classes=4)
        for name in ("F1Score", "AUROC", "ConfusionMatrix", "AveragePrecision", "CalibrationError", "CohenKappa")
    })
    for each in zip(scores, labels):
        collection.update(*each)
    print(collection.compute())
    for metric in (regression.R2Score(), regression.PearsonCorrCoef(), regression.SpearmanCorrCoef()):
        print(metric(scores[0, :, 0], scores[0, :, 0] + scores[1, :, 0]))
    pictures = torch.rand(2, 1, 3, 16, 16)
    print(image.StructuralSimilarityIndexMeasure()(*pictures), text.Perplexity()(scores, labels))
    print(text.BLEUScore()(["the cat is on the mat"], [["the cat is on a mat"]]))
"""


@pytest.mark.long
def test_fitting_checkpoints_loggers_and_metrics():
    same(script(COMMON, FITTING, LOGGED, METRICS))


@pytest.mark.long
@pytest.mark.skipif(find_spec("lightning") is None, reason="`pytest -m gpu` may have only PyTorch")
@pytest.mark.parametrize("device", GPUS)
def test_it_finds_and_uses_a_gpu(device):
    placed = "print(resuming.strategy.root_device, resuming.callback_metrics['accuracy'].item() > 0.6)"
    assert yard(script(COMMON, FITTING, placed), device=device).lines[-1] == "cuda:0 True"
