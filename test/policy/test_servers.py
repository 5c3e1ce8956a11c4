"""The clients, against servers on loopback that use the real codecs."""

import io
import logging
import pickle
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import msgpack
import msgpack_numpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from policy.backend_suite import ROWS, WEIGHT, BackendSuite, expected

from benchmarks._servers import GrootServer, OpenpiServer
from sim2real_bridge.checks.offline import offline_checks, sound_policy
from sim2real_bridge.contract.errors import FileError, PolicyError
from sim2real_bridge.policy import wire
from sim2real_bridge.policy.interface import blank_inputs
from sim2real_bridge.policy.loading import load_policy

codec = pytest.importorskip("openpi_client.msgpack_numpy", reason="needs openpi-client")

KEY = "sesame-4711"
SHORT = {"runner.deadline_s": 0.5}
PATIENCE_S = 30
IMAGE = {"term": "image", "source": "eye", "resize": "none", "layout": "HWC", "dtype": "uint8"}
SOURCES = {"eye": {"type": "image"}, "task": {"type": "text", "command": True, "default": "pick"}}


def plain(*terms):
    return {"normalization": "none", "terms": list(terms)}


class ServerSuite(BackendSuite):
    key, port = None, 0

    def serve(self, answer):
        raise NotImplementedError

    def model(self, name, weight, sums):
        total = np.zeros(2)

        def answer(observation):
            total[:] = (total if sums else 0) + observation[self.INPUT].ravel()
            return {self.OUTPUT: (total @ weight).reshape(1, ROWS, 2).astype("f")}

        self.server = self.cleanup.enter_context(closing(self.serve(answer)))
        self.server.on_reset = lambda: total.fill(0)
        return self.server.endpoint

    def warm(self, **options):
        runner = self.runner(**options)
        assert runner.step(self.observation([0, 0])), runner.problems
        return runner

    def silence(self):
        """The server takes its next request, and answers once the returned event is set."""
        release, answer = threading.Event(), self.server.answer
        self.cleanup.callback(release.set)
        self.server.answer = lambda seen: (release.wait(PATIENCE_S), answer(seen))[1]
        return release

    def test_f38_a_silent_server_faults_at_the_deadline_and_its_return_resumes_nothing(self):
        runner = self.warm(parameters=SHORT)
        release = self.silence()
        assert runner.step(self.observation([0.1, 0.2], epoch=1)) is None
        problem = f"{self.server.endpoint} did not answer within runner.deadline_s, 0.5 s."
        assert problem in runner.problems[0]
        release.set()
        assert runner.step(self.observation([0.1, 0.2], epoch=1, tick=1)) is None
        assert problem in runner.problems[0]
        assert runner.step(self.observation([0.1, 0.2])) is not None

    def test_f38_the_first_call_has_a_longer_deadline_of_its_own(self):
        runner = self.runner(parameters=SHORT)
        release = self.silence()
        with ThreadPoolExecutor() as threads:
            first = threads.submit(runner.step, self.observation([0.1, 0.2]))
            assert not wait([first], timeout=1.0).done
            assert runner.problems, "arming must wait"
            release.set()
            np.testing.assert_allclose(first.result().positions, expected([0.1, 0.2]), atol=1e-6)

    def test_f38_the_warm_up_ends_too(self):
        runner = self.runner(parameters={"runner.warm_up_s": 0.2})
        self.silence()
        assert runner.step(self.observation([0, 0])) is None
        assert "within runner.warm_up_s, 0.2 s" in runner.problems[0]

    def test_f38_a_server_that_is_always_too_slow_never_allows_arming(self):
        runner, answer, calls = self.runner(parameters=SHORT), self.server.answer, []
        self.cleanup.callback((done := threading.Event()).set)
        self.server.answer = lambda seen: (calls.append(done.wait(0.7)), answer(seen))[1]
        assert runner.step(self.observation([0, 0])) is None
        assert calls, "the warm-up was answered"
        assert "runner.deadline_s" in runner.problems[0]

    def test_f38_the_servers_error_is_shown(self):
        runner = self.warm()
        self.server.answer = lambda seen: seen["out of memory"]
        assert runner.step(self.observation([0, 0])) is None
        assert "reported an error" in runner.problems[0]
        assert "'out of memory'" in runner.problems[0]

    def test_f39_a_late_reply_is_never_taken_for_the_next_request(self):
        runner, replies = self.warm(parameters=SHORT), []

        def numbered(_):
            replies.append(np.full((1, ROWS, 2), len(replies), "f"))
            return {self.OUTPUT: replies[-1]}

        self.server.answer = numbered
        release = self.silence()
        assert runner.step(self.observation([0, 0])) is None
        with ThreadPoolExecutor() as threads:
            second = threads.submit(runner.step, self.observation([0, 0]))
            release.set()
            # Reply 0 was late, and 1 answered the new connection's warm-up.
            assert (second.result().positions == 2).all()
        assert self.server.connections == 2

    def test_a_dead_server_is_named_at_once_and_used_again_when_it_is_back(self):
        runner = self.warm()
        self.server.close()
        for _ in range(2):  # the connection that it had, then a new one
            assert runner.step(self.observation([0, 0])) is None
            assert f"{self.server.endpoint} cannot be reached" in runner.problems[0]
        self.port = self.server.port
        self.model("again", WEIGHT, False)
        assert runner.step(self.observation([0, 0])) is not None

    def test_start_up_does_not_wait_for_the_server_but_the_preflight_does(self):
        made = self.deploy()
        self.server.close()
        sound_policy(made).close()
        assert ("model", "fail") in [(c.name, c.status) for c in offline_checks(made)]

    @pytest.mark.parametrize(
        "reply",
        [b"\xc1", b"\x91" * 5000, msgpack.packb([1, 2, 3]), b"0" * (wire.MAX_REPLY_BYTES + 1)],
        ids=["no msgpack", "nested", "no map", "huge"],
    )
    def test_an_unusable_reply_is_refused_without_waiting(self, reply):
        runner = self.warm()
        self.server.answer = lambda _: reply
        assert runner.step(self.observation([0, 0])) is None
        assert "unusable reply" in runner.problems[0] or "sent over" in runner.problems[0]

    def test_the_key_is_sent_and_never_shown(self, monkeypatch, caplog):
        caplog.set_level(logging.DEBUG)
        caplog.set_level(logging.INFO, "websockets.server")
        caplog.handler.setLevel(logging.DEBUG)
        self.key = KEY
        without = self.runner()
        assert without.step(self.observation([0, 0])) is None
        assert "401" in without.problems[0] or "Unauthorized" in without.problems[0]
        monkeypatch.setenv("POLICY_KEY", KEY + "\n")
        runner = self.warm(parameters={"runner.api_key_env": "POLICY_KEY"})
        self.server.answer = lambda seen: seen[f"bad {KEY}"]
        runner.step(self.observation([0, 0]))
        assert "bad <key>" in runner.problems[0]
        assert KEY not in runner.problems[0] + caplog.text

    @pytest.mark.parametrize(
        ("name", "value"),
        [
            ("api_key_env", KEY),
            ("endpoint", f"ws://me:{KEY}@127.0.0.1"),
            ("endpoint", f"tcp://127.0.0.1:1?key={KEY}"),
            ("endpoint", "http://127.0.0.1"),
            ("endpoint", ""),
        ],
    )
    def test_a_bad_setting_is_refused_without_being_quoted(self, name, value):
        with pytest.raises(FileError, match=rf"params\.yaml: runner\.{name}: ") as error:
            self.runner(parameters={f"runner.{name}": value})
        assert KEY not in str(error.value)


class TestOpenpi(ServerSuite):
    BACKEND, INPUT, OUTPUT, MEMORY, tls = "openpi", "observation/state", "actions", (), None

    def serve(self, answer):
        return OpenpiServer(answer, self.key, self.port, self.tls)

    @pytest.mark.filterwarnings("ignore:connect:DeprecationWarning")
    def test_the_request_is_what_the_reference_client_sends(self):
        from openpi_client.websocket_client_policy import WebsocketClientPolicy

        inputs = {
            "state": plain({"term": "joint_position"}),
            "images[cam.high]": plain(IMAGE | {"width": 4, "height": 2}),
            "prompt": plain({"term": "text", "source": "task"}),
        }
        made, seen = self.deploy(contract={"inputs": inputs, "sources": SOURCES}), []
        self.server.answer = lambda o: seen.append(codec.packb(o)) or {"actions": np.ones((3, 2))}
        state, image = np.array([1, 2], "f"), np.arange(24, dtype="u1").reshape(2, 4, 3)
        with closing(load_policy(made)) as ours:
            ours.infer({"state": state, "images[cam.high]": image, "prompt": np.array(["größer"])})
        theirs = WebsocketClientPolicy("127.0.0.1", self.server.port)
        theirs.infer({"state": state, "images": {"cam.high": image}, "prompt": "größer"})
        assert seen[-1] == seen[-2]

    def test_the_deadline_covers_a_request_that_the_server_does_not_read(self):
        made = self.deploy(parameters=SHORT)
        blocker, policy = (self.cleanup.enter_context(closing(load_policy(made))) for _ in "12")
        for each in (blocker, policy):
            each.infer(blank_inputs(made.contract))
        self.silence()
        for each, size in ((blocker, 2), (policy, 10_000_000)):  # far more than TCP buffers
            with pytest.raises(PolicyError, match="did not answer within"):
                each.infer({self.INPUT: np.zeros(size, "f")})

    def test_tls_needs_a_certificate_that_is_trusted(self, monkeypatch):
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        words = (
            "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
        )
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run([*words.split(), *names], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        runner = self.runner()
        assert runner.step(self.observation([0, 0])) is None
        assert "certificate verify failed" in runner.problems[0]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert runner.step(self.observation([0, 0])) is not None


class TestGroot(ServerSuite):
    BACKEND, INPUT, OUTPUT, revision = "groot", "state.arm", "action.arm", "n1.7"
    keys = (("state", (["arm"], [0])), ("action", (["arm"], range(ROWS))))

    def serve(self, answer):
        return GrootServer(answer, dict(self.keys), self.revision, self.key, self.port)

    @pytest.mark.parametrize("revision", ["n1.5", "n1.6", "n1.7"])
    def test_each_revision_gets_its_own_layout_and_encoding(self, revision):
        self.revision, history = revision, {"length": 2, "order": "oldest_first", "fill": "zeros"}
        self.keys += (("video", (["front"], [-1, 0])), ("language", (["annotation.task"], [0])))
        inputs = {
            "state.arm": plain({"term": "joint_position"}),
            "video.front": plain(IMAGE | {"width": 4, "height": 2, "history": history}),
            "annotation.task": plain({"term": "text", "source": "task"}),
        }
        changes = {"inputs": inputs, "sources": SOURCES, "action.output": ["action.b", "action.a"]}
        made, seen = self.deploy(contract=changes), {}
        parts = {
            "action.a": np.full((1, ROWS, 1), 1, "f"),
            "action.b": np.full((1, ROWS, 1), 2, "f"),
        }
        self.server.answer = lambda observation: seen.update(observation) or parts
        video = np.arange(48, dtype="u1").reshape(2, 2, 4, 3)
        with closing(load_policy(made)) as policy:
            action = policy.infer(blank_inputs(made.contract) | {"video.front": video})
        assert action.tolist() == [[2, 1]] * ROWS
        np.testing.assert_array_equal(seen["video.front"], video[None], strict=True)
        np.testing.assert_array_equal(seen["state.arm"], np.zeros((1, 1, 2), "f"), strict=True)
        assert seen["annotation.task"] == [["pick"]]

    @pytest.mark.parametrize(
        ("state", "words"),
        [((["leg"], [0]), "takes state.leg, but"), ((["arm"], [-4, 0]), "at the ticks [-4, 0]")],
    )
    def test_the_contract_is_held_against_what_the_server_takes(self, state, words):
        self.keys += (("state", state),)
        runner = self.runner()
        assert runner.step(self.observation([0, 0])) is None
        assert words in runner.problems[0]


NUMBERS = arrays.arrays(
    arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.unsigned_integer_dtypes(),
    arrays.array_shapes(min_side=0, max_dims=4),
)


@settings(max_examples=60)
@given(NUMBERS)
@pytest.mark.parametrize(
    ("encoder", "theirs"), [(wire.openpi_array, codec), (wire.msgpack_numpy_array, msgpack_numpy)]
)
def test_arrays_round_trip_with_the_real_codecs(encoder, theirs, array):
    for value in (array, array.T):
        content = wire.pack({"x": value}, encoder)
        assert content == theirs.packb({"x": value})
        np.testing.assert_array_equal(theirs.unpackb(content)["x"], value, strict=True)
        back = wire.to_array(wire.unpack(theirs.packb(value)))
        np.testing.assert_array_equal(back, value, strict=True)


def test_no_pickle_is_read(monkeypatch):
    objects = np.array([{}])
    pickled = msgpack_numpy.packb(objects)
    np.save(file := io.BytesIO(), objects)
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, pytest.fail)
    for value in (wire.unpack(pickled), {"as_npy": file.getvalue()}):
        with pytest.raises(ValueError, match=r"no array of numbers|allow_pickle"):
            wire.to_array(value)
