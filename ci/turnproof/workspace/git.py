"""The Git commands that give a workspace its first commit, without reading a large one for each attempt."""

# `setup` sees a project with no commit and no index, so the base's index waits under another name.
_PREPARED = ".git/prepared-index"
# Git refuses a nested repository that has no commit, and then exits 1. The rest is added all the same.
_ADD = "add --all --ignore-errors"
_COMMIT = f"{{ git {_ADD} || [ $? = 1 ]; }} && git -c maintenance.auto=false commit -q --allow-empty -m Start"
# Unlike `git commit`, these look at no file.
_COMMIT_INDEX = 'git update-ref -m Start HEAD "$(git commit-tree -m Start "$(git write-tree)")"'
PATHS = ".git/touched"
AMEND = f"{_COMMIT} --amend && git reflog expire --expire=now --all"
"""Makes the files as they are now part of the base's commit, and forgets what that held before."""


def stage_base(*, ignored_too: bool = False) -> str:
    """With that threshold, the objects go into one pack and not into a file each."""
    add = f"git -c core.bigFileThreshold=0 -c pack.compression=1 {_ADD}"
    return f"GIT_INDEX_FILE={_PREPARED} {add}{' --force' * ignored_too} || [ $? = 1 ]"


def commit(*, only_listed: bool) -> str:
    """With `only_listed`, only the paths in the file PATHS differ from the base. A NUL ends each."""
    if not only_listed:
        return f"rm -f {_PREPARED} && {_COMMIT}"
    # `prepare` may have used Git itself.
    return f"""set -eo pipefail
if [ -e .git/index ]; then rm -f {_PREPARED} {PATHS}; {_COMMIT}; exit; fi
[ ! -e {_PREPARED} ] || mv {_PREPARED} .git/index
if [ -s {PATHS} ]; then
  {{ git check-ignore --stdin -z --verbose --non-matching <{PATHS} || [ $? = 1 ]; }} |
    while IFS= read -rd '' _ && IFS= read -rd '' _ && IFS= read -rd '' rule && IFS= read -rd '' path; do
      [[ $rule == [^!]* ]] || printf '%s\\0' "$path"
    done | git update-index --add --remove --replace -z --stdin ||
    git {_ADD} || [ $? = 1 ]  # One of them is in a nested repository.
fi
rm -f {PATHS}
{_COMMIT_INDEX}"""
