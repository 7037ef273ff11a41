"""The users file, and the command that writes it."""

import json
import os

import pytest

from acm_planner.cli.app import execute
from acm_planner.server.users import Users, add_user, hash_token
from acm_schemas import AcmError


@pytest.fixture
def acm_user(tmp_path):
    def call(*words):
        with (tmp_path / "out").open("w") as out:
            code = execute(["user", *words, "--users", str(tmp_path / "users.yaml")], out)
        return code, (tmp_path / "out").read_text()

    return call


def test_the_token_is_printed_alone_and_kept_only_as_a_hash(acm_user, tmp_path):
    token, file = acm_user("María", "--role", "manager")[1].strip(), tmp_path / "users.yaml"
    agent = json.loads(acm_user("bot", "--agent", "--json")[1])
    person = Users(file).with_hash(hash_token(token))
    assert (person.name, person.roles, person.may("approve"), person.may("signal")) == (
        "María",
        ("manager",),
        True,
        False,
    )
    assert (agent["rights"], token in file.read_text(encoding="utf-8")) == (["submit"], False)
    assert os.name != "posix" or file.stat().st_mode & 0o077 == 0
    assert acm_user("maría", "--remove")[0] == 0
    assert Users(file).with_hash(hash_token(token)) is None
    assert Users(file).with_hash(hash_token(agent["token"])).name == "bot"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["BEN"], "already has"),
        (["bot", "--agent", "--right", "approve"], "An agent cannot"),
        (["eve", "--right", "aprove"], "Did you mean 'approve'"),
        ([" "], "name"),
        (["eve\u202e"], "invisible"),
        (["bne", "--remove"], "no user named"),
    ],
)
def test_a_bad_call_changes_nothing(acm_user, tmp_path, words, said):
    acm_user("ben")
    before = (tmp_path / "users.yaml").read_bytes()
    code, printed = acm_user(*words, "--json")
    assert (code, (tmp_path / "users.yaml").read_bytes()) == (2, before)
    assert said in printed


@pytest.mark.parametrize("name", ["Ana\u00a0Ruiz", "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627", "no", "007"])
def test_a_name_comes_back_as_it_was_given(tmp_path, name):
    token = add_user(tmp_path / "users.yaml", name)[1]
    assert Users(tmp_path / "users.yaml").with_hash(hash_token(token)).name == name


def test_a_broken_file_lets_nobody_in_until_it_is_mended(tmp_path):
    token_hash = hash_token(add_user(file := tmp_path / "users.yaml", "ben")[1])
    users, good = Users(file), file.read_text()
    file.write_text(good.replace("rights", "right"))
    users.refresh()
    assert users.with_hash(token_hash) is None
    with pytest.raises(AcmError, match="Did you mean 'rights'"):
        Users(file)
    file.write_text(good.replace("\n", "\r\n"), encoding="utf-8-sig")
    users.refresh()
    assert users.with_hash(token_hash).name == "ben"


def test_a_new_folder_is_made_and_holds_only_the_file(tmp_path):
    add_user(tmp_path / "team" / "users.yaml", "ann")
    assert [file.name for file in (tmp_path / "team").iterdir()] == ["users.yaml"]
