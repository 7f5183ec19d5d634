import base64
import html
import json
import string
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.artifacts import KEY
from turnproof.errors import UsageError
from turnproof.redaction.collect import Secrets, secrets_in
from turnproof.redaction.redact import REDACTED, Redactor
from turnproof.redaction.values import PIECE
from turnproof.text import clean, clip, join_cut

ODD = 'p@ss "w/ö\\rd" <&>\'?~~~9Xk2'
tokens = st.text(string.ascii_letters + string.digits, min_size=8, max_size=48).filter(
    lambda s: len(set(s)) > 5
)
any_text = st.text(st.characters() | st.sampled_from("\x1b[\x00\ud800\r\n"), max_size=40)


def pieces(secret, length):
    return [secret[i : i + length] for i in range(len(secret) - length + 1)]


@pytest.mark.parametrize("secret", [KEY, ODD, "s3cr3t-v4l"])
@pytest.mark.parametrize(
    "encode",
    [
        str,
        lambda s: s.encode().hex(),
        lambda s: s.encode().hex().upper(),
        quote,
        quote_plus,
        lambda s: quote(s, safe=""),
        lambda s: json.dumps(s)[1:-1],
        lambda s: json.dumps(s, ensure_ascii=False)[1:-1],
        lambda s: json.dumps(json.dumps(s)[1:-1])[1:-1],
        html.escape,
        lambda s: html.escape(s).replace("&#x27;", "&apos;"),
        lambda s: html.escape(s, quote=False),
    ],
)
def test_a_value_is_redacted_in_its_common_encodings(secret, encode):
    assert Redactor([secret])(f"a {encode(secret)} z") == f"a {REDACTED} z"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "a", "ab"])
@pytest.mark.parametrize("secret", [KEY, ODD])
def test_base64_is_redacted_at_every_alignment(encode, before, secret):
    left = Redactor([secret])(encode(f"{before}{secret}\n".encode()).decode())
    assert len(left.replace(REDACTED, "")) <= 8


@pytest.mark.parametrize("wrap", ["\n", "\r\n", "\n    ", "\\n"])
@pytest.mark.parametrize("column", range(1, 42, 5))
def test_wrapped_base64_is_redacted(wrap, column):
    encoded = base64.b64encode(f"{KEY}!".encode()).decode()
    left = Redactor([KEY])(encoded[:column] + wrap + encoded[column:])
    assert left.rpartition(REDACTED)[::2] in [("", "Eh"), (REDACTED + clean(wrap), "Eh")]


def test_a_key_that_was_set_with_a_trailing_newline_is_redacted():
    assert Redactor(["s3cr3t-v4l\n"])("Illegal header b's3cr3t-v4l\\n'") == f"Illegal header b'{REDACTED}\\n'"


@given(
    tokens, st.sampled_from(["\0", "\r", "\n", "\x1b[31m", "\x1b[m\x1b[K", "\ud800", "\u200b", "\\u001b[0m"])
)
def test_no_secret_survives_a_split_at_any_point(secret, between):
    redact = Redactor([secret])
    for at in range(1, len(secret)):
        assert redact(f"<{secret[:at]}{between}{secret[at:]}>") == f"<{REDACTED}>"


@given(tokens, any_text, any_text)
def test_no_secret_survives_in_any_text(secret, before, after):
    redact = Redactor([secret])
    once = redact(before + secret + after)
    assert secret not in once
    assert not redact.leaks(once)


@given(tokens)
def test_no_part_of_a_secret_is_left_at_any_truncation_point(secret):
    text = f"{'. ' * 30}{secret}{' .' * 30}"
    for at in range(len(text)):
        for cut in (join_cut(text[:at], "", 9), join_cut("", text[at:], 9), clip(text + " " * 500, 2 * at)):
            before, _, rest = Redactor([secret])(cut).replace(REDACTED, "").partition("[…")
            assert not (before + rest.partition("…]")[2]).strip(". …")


def test_a_key_that_another_program_truncated_is_redacted():
    for piece in pieces(KEY, PIECE) + pieces(KEY, PIECE + 5):
        assert Redactor([KEY])(f"key {piece}...") == f"key {REDACTED}..."


def test_overlapping_secrets_both_go():
    assert Redactor(["abcd1234efgh", "1234efgh5678"])("abcd1234efgh5678") == REDACTED


@given(st.text(max_size=400), st.integers(0, 300))
def test_clip_keeps_to_its_limit_and_marks_the_cut(text, limit):
    clipped = clip(text, limit)
    assert len(clipped) <= limit
    assert clipped == text if len(text) <= limit else "…" in clipped or limit == 0


def test_clip_keeps_both_ends_of_one_endless_word():
    clipped = clip("HEAD" + "x" * 100_000 + "TAIL", 1000)
    assert clipped.startswith("HEADx") and clipped.endswith("xTAIL")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("\x1b]0;title\x07a\x1b(B", "a"),
        ("a\r\n\tb\x00\x9b\ud800\ufffe\u202e", "a\n\tb"),
        ("half \x1b", "half "),
        ("né 日本 👩‍💻", "né 日本 👩‍💻"),
    ],
)
def test_clean_leaves_only_what_prints(text, cleaned):
    assert clean(text) == cleaned


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("{}", "sk-" + "ant-api03-" + KEY),
        ("a\\n{}", "sk-" + "proj-" + KEY),
        ("{}", "ghp_" + KEY),
        ("{}", "github_pat_" + KEY),
        ("{}", "AKIA" + "A1" * 8),
        ("{}", "xoxb-" + KEY),
        ("{}", f"eyJ{KEY}.eyJ{KEY}.{KEY}"),
        ("a {} z", "-----BEGIN RSA " + f"PRIVATE KEY-----\n{KEY}\n-----END RSA PRIVATE KEY-----"),
        ("a {}", "-----BEGIN " + f"PRIVATE KEY-----\n{KEY}"),
        ("-H 'Authorization: Bearer {}'", KEY),
        ('"authorization": "Basic {}"', "dTpw"),
        ("x-api-key: {}", KEY),
        ("postgres://me:{}@db/x", "p@ss"),
        ('{{"claimId": "{}"}}', KEY),
        ('{{\\"claimId\\":\\"{}\\"}}', KEY),
    ],
)
def test_well_known_shapes_are_redacted_without_their_value(shape, secret):
    assert Redactor()(shape.format(secret)) == shape.format(REDACTED)
    assert not Redactor().leaks(shape.format(REDACTED))


@pytest.mark.parametrize(
    "text",
    [
        "receipt-0123456789abcdef",
        "task-0123456789abcdef01234567 and disk-0123456789abcdef01234567",
        "commit 3d3c42e5aac5ba805825da76410c181273ba90b1",
        "Use bearer authentication, and pass the claimId: whichever TaskClaim gave.",
        "http://127.0.0.1:8080/a@b and git@host:a/b.git",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor()(text) == text


def test_a_pattern_redacts_its_match_or_its_secret_group():
    assert Redactor(patterns=[r"pin \d+", r"code=(?P<secret>\w+)", "x*"])("pin 12, code=ab") == (
        f"{REDACTED}, code={REDACTED}"
    )
    with pytest.raises(UsageError, match="not a regular expression"):
        Redactor(patterns=["("])


@pytest.mark.parametrize(
    "name", ["OPENAI_API_KEY", "GH_TOKEN", "PGPASSWORD", "db_pass", "AWS_SECRET_ACCESS_KEY"]
)
def test_secret_looking_variables_are_redacted(name):
    assert Redactor(secrets_in({name: f"/{KEY}"}))(f"/{KEY}") == REDACTED


def test_the_password_of_a_url_in_any_variable_is_redacted():
    assert Redactor(secrets_in({"DATABASE_URL": "pg://me:hunter22@db"}))("is hunter22") == f"is {REDACTED}"


def test_only_the_path_of_a_secret_url_is_redacted():
    redact = Redactor(secrets_in({"WEBHOOK_URL": f"https://hooks.example.org/{KEY}"}))
    assert redact(f"https://hooks.example.org/{KEY}") == f"https://hooks.example.org/{REDACTED}"


def test_short_and_common_values_do_not_shred_text(tmp_path):
    environ = {
        "USE_TOKEN": "true",
        "API_KEY": "1",
        "DB_PASSWORD": "password",
        "MAX_TOKENS": "100000",
        "SSH_AUTH_SOCK": str(tmp_path),
        "GIT_AUTHOR_NAME": "Somebody",
        "PWD": "somewhere",
        "AUTH_URL": "http://127.0.0.1:8080/",
        "KEY_FILE": "~/.ssh/id_ed25519",
    }
    text = " ".join(environ.values())
    assert Redactor(secrets_in(environ))(text) == text
    assert Redactor(["", "1", "true"])(text) == text


def test_a_very_short_secret_is_redacted_only_where_it_stands_alone():
    assert Redactor(["4821"])("pin=4821 id=a4821f") == f"pin={REDACTED} id=a4821f"


def test_joining_secrets_changes_neither_side():
    shared = Secrets.of_values([KEY])
    joined = shared | Secrets.of_values(["attempt-token-1"])
    assert joined.redactor()(f"{KEY} attempt-token-1") == f"{REDACTED} {REDACTED}"
    assert not shared.redactor().leaks("attempt-token-1")


def test_each_of_a_thousand_alike_secrets_is_found():
    secrets = [f"same-long-prefix-{n * 7919:08}" for n in range(1000)]
    assert Redactor(secrets)(" ".join(secrets)) == " ".join([REDACTED] * 1000)


def test_a_documents_own_words_do_not_reveal_a_secret():
    redactor = Redactor(["force-accepted", KEY], [r"\d+"])
    assert not redactor.reveals('{"validationOutcome": "force-accepted", "at": 12}')
    assert redactor.reveals(f'{{"a": "{KEY}"}}')
