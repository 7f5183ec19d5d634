import random

import pytest

from turnproof.redaction.assignments import assigned_in

NAMED = [
    "API_KEY={}",
    "\x1b[34mAPI_KEY\x1b[0m=\x1b[32m{}\x1b[0m",
    'os.environ["API_KEY"] = "{}"',
    'const token: string = "{}";',
    "api_key: str | None = '{}'",
    "define('DB_PASSWORD', '{}');",
    "ENV SECRET_KEY {}",
    "setenv GITHUB_TOKEN {}",
    "<password>{}</password>",
    "<db.password>{}</db.password>",
    "machine example.test\n  login me\n  password {}",
    '- name: DB_PASSWORD\n  value: "{}"',
    '{{"name": "token", "value": "{}"}}',
    "gh secret set DEPLOY --repo a/b --body {}",
    "aws configure set aws_secret_access_key {}",
    "curl -s -u admin:{} http://example.test",
    'curl --user "admin:{}" http://example.test',
    "mysql -u root -p{} shop",
    "sshpass -p '{}' ssh example.test",
    "docker login -u me -p {}",
]


@pytest.mark.parametrize("form", NAMED)
def test_a_value_is_known_by_its_name_in_each_form(form):
    draw = random.Random(form)
    for _ in range(20):
        value = "x7" + "".join(draw.choices("abcXYZ0189_-", k=draw.randint(8, 40)))
        assert set(assigned_in(f"before\n{form.format(value)}\nafter")) == {value}


@pytest.mark.parametrize(
    "text",
    [
        'fields = ("password", "username")',
        'token: str = os.environ["API_TOKEN"]',
        "<password>${env.PASSWORD}</password>",
        "<title>release2027</title>",
        "- name: LOG_LEVEL\n  value: verbose2",
        "ENV NODE_ENV production",
        'curl -u "admin:$PASSWORD" http://example.test',
        "mysql -u root -p database1",
        "mkdir -p output2027",
    ],
)
def test_code_and_ordinary_values_are_not_secrets(text):
    assert not list(assigned_in(text))
