"""The page's figures, for Prometheus."""

from collections.abc import Iterator
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..station.telemetry import STATES
from .catalogue import SILENT, Catalogue

_Family = type[CounterMetricFamily] | type[GaugeMetricFamily]
_OF_LINK: list[tuple[str, _Family, str, str]] = [
    ("rate", GaugeMetricFamily, "link_bits_per_second", "Fragments received, over the last two seconds."),
    ("received_bytes", CounterMetricFamily, "link_received_bytes", "Sound fragments received."),
    (
        "damaged_messages",
        CounterMetricFamily,
        "link_damaged_messages",
        "Messages that failed their checksum.",
    ),
    ("polls_sent", CounterMetricFamily, "link_polls_sent", "Polls that senders made while in view."),
    ("polls_heard", CounterMetricFamily, "link_polls_heard", "Those of them that arrived."),
    ("resent_bytes", CounterMetricFamily, "link_resent_bytes", "Bytes that senders have sent again."),
    ("onboard_scenes", GaugeMetricFamily, "onboard_scenes", "Scenes in the spools, at the last contact."),
    ("onboard_bytes", GaugeMetricFamily, "onboard_bytes", "Bytes in the spools, at the last contact."),
]
_OF_SCENE = [
    ("complete", "scene_complete", "1 if the scene has all of its packets."),
    ("bytes", "scene_bytes", "Whole packets that have come."),
    ("missing_lines", "scene_missing_lines", "Lines that have no layer."),
    ("whole_lines", "scene_whole_lines", "Lines that have all their layers."),
    ("stalled", "scene_stalled", "1 if it is unfinished, and its link is not receiving."),
    ("warnings", "scene_warnings", "Such as that it was cut short, given up, or not written."),
    ("ratio", "scene_compression_ratio", "Raw bytes over coded bytes, once it is complete."),
    ("snr", "scene_snr_decibels", "Of a complete scene that was coded to a rate or an SNR."),
    ("max_error", "scene_max_error", "The largest error bound of a complete scene, or 0 if it is lossless."),
]


class StationCollector(Collector):
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def collect(self) -> Iterator[Metric]:
        status = self._catalogue.status()
        states = GaugeMetricFamily(
            "cubelink_link_state", "1 for the state it is in.", labels=["station", "state"]
        )
        for link in status["links"]:
            for state in (*STATES, SILENT):
                states.add_metric([link["station"], state], state == link["state"])
        yield states
        for key, family, name, meaning in _OF_LINK:
            metric = family(f"cubelink_{name}", meaning, labels=["station"])
            for link in status["links"]:
                metric.add_metric([link["station"]], link[key])
            yield metric
        yield GaugeMetricFamily("cubelink_scenes", "Scenes in the folder or arriving.", status["scene_count"])
        scenes = [scene | _derived(scene) for scene in status["scenes"]]
        for key, name, meaning in _OF_SCENE:
            metric = GaugeMetricFamily(f"cubelink_{name}", meaning, labels=["scene"])
            for scene in scenes:
                if scene.get(key) is not None:
                    metric.add_metric([scene["name"]], scene[key])
            yield metric


def _derived(scene: dict[str, Any]) -> dict[str, Any]:
    figures = {"stalled": scene["state"] == "stalled", "warnings": len(scene["warnings"])}
    if "problem" in scene:
        return figures | {"complete": False}
    bound, runs = scene["max_error"], scene["coverage"]
    return figures | {
        "missing_lines": sum(run["stop"] - run["start"] for run in runs if not run["layers"]),
        "whole_lines": sum(run["stop"] - run["start"] for run in runs if not run["missing"]),
        "max_error": max(bound) if isinstance(bound, list) else bound,
    }
