import json
import random

from engine.history.live import MOST_HELD_BYTES, Piece, Transcript


def lines(*words, at=0):
    return "".join(f'{{"type":"item","content":"{word}","metadata":{{"timestamp":{at}}}}}\n' for word in words).encode()


def shown(sent):
    """The words that a client has once it has dropped what was retracted."""
    words = []
    for line in map(json.loads, sent.splitlines()):
        if line["type"] == "retract":
            assert 0 < line["lines"] <= len(words)
            del words[-line["lines"] :]
        else:
            words.append(line["content"])
    return words


def heard(transcript, *pieces):
    for piece in pieces:
        transcript.hold(piece)
    return transcript.read()


def test_a_second_run_repeats_nothing_and_retracts_only_what_it_changes():
    transcript = Transcript()
    assert heard(transcript, Piece(0, 1, 0, lines("a", "b", "c"))) == lines("a", "b", "c")
    assert heard(transcript, Piece(0, 2, 0, lines("a", at=5))) == b""
    changed = heard(transcript, Piece(0, 2, len(lines("a")), lines("x", at=5)))
    assert changed == b'{"type":"retract","lines":2}\n' + lines("x", at=5)
    assert transcript.settle(lines("a", "x", "y", at=5)) == lines("y", at=5)


def test_a_later_nodes_lines_wait_for_the_chunk_before_them():
    transcript = Transcript()
    assert heard(transcript, Piece(1, 1, 0, lines("b"))) == b""
    assert transcript.settle(lines("a")) + transcript.read() == lines("a", "b")


def test_a_slow_reader_holds_little_and_gets_the_rest_from_the_log():
    transcript, line = Transcript(), lines("x" * 1000)
    pieces = [Piece(0, 1, number * len(line), line) for number in range(1000)]
    early = heard(transcript, *pieces[:-1]) + heard(transcript, pieces[-1])
    assert 0 < len(early) <= MOST_HELD_BYTES
    assert early + transcript.settle(line * 1000) == line * 1000


def test_whatever_is_lost_or_run_again_the_caller_ends_up_with_the_log():
    chance = random.Random(1)
    for _ in range(500):
        transcript, sent, logged = Transcript(), b"", []
        for chunk in range(3):
            for run in range(chance.randint(1, 3)):
                words = chance.choices("aé", k=chance.randint(1, 6))
                data, size = lines(*words, at=run), chance.randint(7, 150)
                for offset in range(0, len(data), size):
                    if chance.random() < 0.95:
                        late = chance.random() < 0.05 and chunk > 0
                        sent += heard(transcript, Piece(chunk - late, run, offset, data[offset : offset + size]))
            sent += transcript.settle(data)
            logged += words
        assert shown(sent.decode()) == logged
