"""The OpenAPI description of a submission says what the server's checks accept."""

from support.jobs import noisy_training
from torchyard.jobs.schema import REQUEST_BODY, NewJob, Operation, Program
from torchyard.wire import jobs, program


def test_the_models_have_the_fields_that_are_checked():
    assert NewJob.model_fields.keys() == jobs.FIELDS | {"title", "earlier", "safetensors"}
    assert Program.model_fields.keys() == program._PROGRAM_FIELDS
    assert Operation.model_fields.keys() == program._OPERATION_FIELDS


def test_what_the_checks_accept_fits_the_model():
    for body in (REQUEST_BODY["content"]["application/json"]["example"], noisy_training(3)):
        assert NewJob.model_validate(body).steps == jobs.check_job(body)["steps"]
