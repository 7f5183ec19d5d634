"""An agent that speaks JSON-RPC over its lines."""

from abc import abstractmethod
from typing import Any

from turnproof.agents.process.driver import ProcessDriver
from turnproof.agents.process.lines import Line

CLIENT = {"name": "turnproof", "version": "1"}


class JsonRpcDriver(ProcessDriver):
    @abstractmethod
    def notified(self, method: str, params: Line) -> None: ...

    @abstractmethod
    def asked(self, method: str, params: Line) -> Line | None:
        """The answer to a request of the agent's, or None to decline it."""

    def answered(self, key: str, reply: Line) -> None:
        """For a driver that must act on a reply before the next line is read."""

    def request(self, key: str | None, method: str, **params: object) -> Line:
        """With no key, a notification."""
        return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": key} if key else {})

    async def call(self, method: str, **params: object) -> Any:
        reply = await self.ask(lambda key: self.request(key, method, **params))
        if "error" in reply:
            raise self.lines.blame(f"refused {method}: {reply['error'].get('message')}")
        return reply["result"]

    def receive(self, line: Line) -> None:
        match line:
            case {"method": method, "id": key}:
                answer: Line = {"result": self.asked(method, line.get("params") or {})}
                if answer["result"] is None:
                    answer = {"error": {"code": -32601, "message": "Nobody is here to answer."}}
                    self.runs.note(f"Declined {self.name}'s request {method}")
                self.lines.send({"jsonrpc": "2.0", "id": key, **answer})
            case {"method": method}:
                self.notified(method, line.get("params") or {})
            case _:
                self.replied(line["id"], line)
                self.answered(line["id"], line)
