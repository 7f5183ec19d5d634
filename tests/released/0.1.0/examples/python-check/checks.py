from turnproof.api import Breach, Transcript


def reads_before_editing(transcript: Transcript) -> Breach | None:
    """A model has seen a result only if it acts in a later step."""
    first_read: dict[str, int] = {}
    for call in transcript.calls:
        path = str(call.arguments.get("path")).removeprefix("./")
        if call.tool == "read" and call.ok:
            first_read.setdefault(path, call.step)
        elif call.tool == "edit" and first_read.get(path, call.step) >= call.step:
            return Breach(expected=f"a read of {path} in an earlier step", seen=str(call), at=call)
    return None
