"""What each effort spends its time on."""

from dataclasses import dataclass, replace

_BASE_COMPONENT_SHARE = 0.002


@dataclass(frozen=True, kw_only=True)
class Effort:
    sample_pixels: int  # that a segment's KLT is fitted to
    probe_blocks: int
    class_groups: int  # of the probe, on which each component's context class is chosen
    turned: int  # components that are turned towards sparse observations
    turn_samples: int  # observations of each that this looks at
    sweeps: int
    trellis: bool
    step_factor: float  # a plain step with the same error, in its steps
    bit_price: float  # squared plain steps of error that a component has to remove with each bit
    component_share: float  # of the size, that a component must be worth for the time it takes
    indifference: float  # share of the error that the last components must remove for more to be tried
    searches: bool  # for the base and the predictor that make a residual smallest

    def under_a_residual(self) -> "Effort":
        """Each component of a fine base makes the whole stream larger, by what its quantiser wastes."""
        return replace(self, component_share=_BASE_COMPONENT_SHARE)

    def for_rare_materials(self) -> "Effort":
        """A sample of pixels or of blocks would mislead, so it looks at all of a small scene."""
        return replace(
            self,
            sample_pixels=max(self.sample_pixels, 65536),
            probe_blocks=max(self.probe_blocks, 256),
            turn_samples=max(self.turn_samples, 16384),
            component_share=self.component_share / 4,
        )


EFFORTS = {
    "fast": Effort(
        sample_pixels=4096,
        probe_blocks=32,
        class_groups=1,
        turned=24,
        turn_samples=4096,
        sweeps=4,
        trellis=False,
        step_factor=1.0,
        bit_price=0.125,
        component_share=0.0007,
        indifference=0.004,
        searches=False,
    ),
    "best": Effort(
        sample_pixels=65536,
        probe_blocks=128,
        class_groups=2,
        turned=64,
        turn_samples=32768,
        sweeps=6,
        trellis=True,
        step_factor=0.85,
        bit_price=0.1,
        component_share=0.0,
        indifference=0.0,
        searches=True,
    ),
}
