"""Real `send` and `receive` processes, killed with SIGKILL at seeded moments and started again.

Each pass goes over ZeroMQ, over UDP or through a recording, on one spool and one store. Every cube must equal
a local encode and decode. `--kills 50` runs more seeds.
"""

import random
import time

from cubelink.onboard import encode

from .scenes import FIDELITIES, FRAME, check_outputs, draw_cubes, draw_frames

LINK_SECONDS = 2.0


class Passes:
    def __init__(self, seed, folder, start, station):
        self.draw = draw = random.Random(seed)
        self.folder, self.start, self.station = folder, start, station
        self.cubes, self.fidelity = draw_cubes(draw, folder), draw.choice(FIDELITIES)
        self.frames = draw_frames(draw, list(self.cubes))
        size = sum(len(encode(cube, **self.fidelity)) for cube in self.cubes.values()) + sum(
            map(len, self.frames)
        )
        self.is_roomy = draw.random() < 0.6
        self.send = [
            "send",
            *self.cubes,
            "--spool=spool",
            f"--spool-size={10**9 if self.is_roomy else 20_000}",
        ]
        self.send += [f"--{name.replace('_', '-')}={value}" for name, value in self.fidelity.items()]
        self.send += [f"--frame={FRAME}"] * bool(self.frames)
        self.pace = f"--link-rate={8 * size / LINK_SECONDS}"

    def await_change(self, pattern, process):
        """So that a kill strikes while there is work under way."""

        def stamps():
            return {path.stat().st_mtime_ns for path in self.folder.glob(pattern)}

        before = stamps()
        while process.poll() is None and stamps() == before:
            time.sleep(0.005)

    def live(self, scheme, *flags):
        """Returns whether the sender ended by itself."""
        station = self.station("--receipt=receipt", bind=f"{scheme}://127.0.0.1:*")
        sender = self.start(*self.send, "--to", station.address, self.pace, *flags)
        self.await_change("out/.cubelink/station.db*", sender)
        time.sleep(self.draw.uniform(0, 0.5 * LINK_SECONDS))
        victims = self.draw.choice(([station], [sender], [station, sender]))
        for victim in victims:
            victim.close()
        if station in victims:
            station = self.station("--receipt=receipt", bind=station.address)
        if sender not in victims:
            sender.ends()
        station.stop()
        return sender.returncode == 0

    def over_zeromq(self):
        return self.live("tcp")

    def over_udp(self):
        self.live("udp", "--receipt=receipt")

    def recorded(self):
        data = self.write_pass()
        (self.folder / "heard").write_bytes(data[self.draw.randrange(len(data) // 2 + 1) :])
        replay = self.start("receive", "--out=out", "--replay=heard", "--receipt=receipt")
        time.sleep(self.draw.uniform(0, 0.2))
        replay.close()

    def finish(self):
        if self.is_roomy and self.draw.random() < 0.5:
            self.write_pass()
            self.start("receive", "--out=out", "--replay=pass", "--receipt=receipt").ends()
            assert not self.write_pass() and not any((self.folder / "spool" / "packets").iterdir())
        else:
            station = self.station()
            self.start(*self.send, "--to", station.address, "--receipt=receipt").ends()
            station.stop()

    def write_pass(self):
        self.start(*self.send, "--to=file:pass", "--receipt=receipt").ends()
        return (self.folder / "pass").read_bytes()


def test_every_cube_is_identical(kills, tmp_path, start, station):
    passes = Passes(kills, tmp_path, start, station)
    kinds = [passes.over_zeromq, passes.over_udp, passes.recorded]
    if not any(kind() for kind in passes.draw.sample(kinds, 2)):
        passes.finish()
    check_outputs(list(passes.cubes.values()), passes.frames, passes.fidelity, [tmp_path / "out"])
