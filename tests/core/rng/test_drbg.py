"""The generator against NIST's own answers."""

from woodpile.core.rng.drbg import HmacDrbg


def nist_cases(text):
    for block in text.split("COUNT = ")[1:]:
        fields = [line.partition("=") for line in block.splitlines()[1:7]]
        yield [bytes.fromhex(value) for _, _, value in fields]


def test_every_nist_case(outside_vectors):
    cases = list(nist_cases((outside_vectors / "hmac_drbg_sha256_no_reseed.rsp").read_text()))
    assert len(cases) == 240
    for number, (entropy, nonce, personalization, first, second, expected) in enumerate(cases):
        generator = HmacDrbg(entropy, nonce, personalization)
        generator.generate(128, first)
        assert generator.generate(128, second) == expected, f"case {number}"


def test_a_request_for_part_of_a_block_is_cut_short():
    whole = HmacDrbg(bytes(32), bytes(16)).generate(64)
    assert HmacDrbg(bytes(32), bytes(16)).generate(33) == whole[:33]
