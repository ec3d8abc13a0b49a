"""Every compile in this folder validates its machine code between the stages."""

from dataclasses import replace

import pytest

from waveproof.backend.gcn import pipeline
from waveproof.backend.gcn.emit.text import observe


@pytest.fixture(autouse=True)
def validated_stages(monkeypatch):
    def validating(options, *stage):
        observe(replace(options, validates=True), *stage)

    monkeypatch.setattr(pipeline, "observe", validating)
