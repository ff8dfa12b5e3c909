"""Chat messages in any framework's spelling, told apart by their shape."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeGuard

from shadowscore.integrations.files.values import as_json
from shadowscore.integrations.payloads import as_json_text, decoded

_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "aimessage", "aimessagechunk", "model"), "assistant"),
    **dict.fromkeys(("bot", "chatbot", "agent", "response"), "assistant"),
    **dict.fromkeys(("system", "systemmessage", "developer"), "system"),
    **dict.fromkeys(("tool", "toolmessage", "function", "ipython"), "tool"),
}
_BODIES = ("content", "parts", "blocks", "contents", "text")
_WRAPPERS = (
    *("messages", "choices", "generations", "candidates", "contents", "message", "delta"),
    *("update", "kwargs", "input", "output", "prompt", "args", "data", "message_content"),
    *("content", "new_message"),
)
_INSTRUCTIONS = ("system", "instructions", "system_instruction", "systemInstruction")
_TEXTS = {"text", "input_text", "output_text", "refusal", "user_prompt"}
_CALLS = {"tool_use", "tool_call", "function_call", "server_tool_use", "mcp_tool_use", "mcp_call"}
_CALLS |= {"custom_tool_call"}
_REPLIES = {"tool_result", "tool_call_response", "function_call_output", "tool_return"}
_REPLIES |= {"mcp_tool_result", "web_search_tool_result", "custom_tool_call_output"}
_DOCUMENTS = {"document", "search_result"}
_UNSPOKEN = {"thinking", "redacted_thinking", "reasoning", "image", "image_url", "input_image"}
_TYPED_BLOCKS = _TEXTS | _CALLS | _REPLIES | _UNSPOKEN
_KEYED_BLOCKS = {
    **dict.fromkeys(("toolUse", "functionCall", "function_call"), "tool_call"),
    **dict.fromkeys(("toolResult", "functionResponse", "function_response"), "tool_result"),
}
_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_NAMES = ("name", "toolName", "tool_name", "tool.name", "tool")
_ARGUMENTS = ("arguments", "args", "input", "tool.args", "tool_kwargs", "kwargs", "parameters")
_FINISHES = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_ACTS = re.compile(r"(?m)^(?:Thought|Action|Calling tools):")
_MCP_RESULT = {"content", "isError", "is_error", "structuredContent", "_meta", "meta"}
_DEEPEST = 8


@dataclass(slots=True)
class Call:
    id: str | None
    name: str
    arguments: Any


@dataclass(slots=True)
class Reply:
    """What a tool gave back."""

    id: str | None
    name: str | None
    content: Any
    failed: bool = False


@dataclass(slots=True)
class Turn:
    role: str
    text: str | None = None
    calls: list[Call] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    documents: list[dict[str, Any]] = field(default_factory=list)
    finish_reason: str | None = None

    @property
    def asks(self) -> bool:
        """Several APIs send tool results in the user's role, and those ask nothing."""
        return self.role == "user" and self.text is not None and not self.replies


def first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def turns_of(value: Any, role: str, depth: int = _DEEPEST) -> list[Turn]:
    """Empty when the value holds no messages. Content blocks outside a message get `role`."""
    value = as_json(value)
    if not depth or not isinstance(value, dict | list):
        return []
    if isinstance(value, list):
        return _listed(value, role, depth)
    if spoken_by := _role(value):
        return _message(value, spoken_by)
    if _is_bare_block(value):
        return _message({"content": [value]}, role)
    return _unwrapped(value, role, depth)


def _listed(items: list[Any], role: str, depth: int) -> list[Turn]:
    if (
        len(items) == 2
        and isinstance(items[0], str)
        and items[0] in ("user", "human", "system", "ai", "assistant")
    ):
        return _message({"content": items[1]}, _ROLES[items[0]])
    if items and all(isinstance(item, dict) and _is_bare_block(item) for item in items):
        return _message({"content": items}, role)
    turns = [turn for item in items for turn in turns_of(item, role, depth - 1)]
    for before, turn in pairwise(turns):
        # A ReAct agent is given its tools' results in the user's role.
        observes = turn.asks and str(turn.text).startswith("Observation:")
        if observes and before.role == "assistant" and _ACTS.search(before.text or ""):
            turn.role = "tool"
    return turns


def _unwrapped(wrapper: dict[str, Any], role: str, depth: int) -> list[Turn]:
    if "lc" in wrapper and isinstance(wrapper.get("kwargs"), dict) and wrapper.get("id"):
        wrapper = {"kwargs": {"type": str(wrapper["id"][-1:]).strip("[']"), **wrapper["kwargs"]}}
    for key in _WRAPPERS:
        # Gemini's `content` is a message. Anyone else's is what a message says.
        if key == "content" and not isinstance(wrapper.get(key), dict):
            continue
        if key in wrapper and (turns := turns_of(wrapper[key], role, depth - 1)):
            turns[-1].finish_reason = turns[-1].finish_reason or _finish_reason(wrapper)
            if role == "user" and (given := _instructions(wrapper)):
                body = given if isinstance(given, dict) else {"content": given}
                turns = [*_message(body, "system"), *turns]
            return turns
    return []


def _instructions(request: dict[str, Any]) -> Any:
    config = request.get("config")
    return first({**config, **request} if isinstance(config, dict) else request, _INSTRUCTIONS)


def _role(record: dict[str, Any]) -> str | None:
    if isinstance(named := record.get("role"), str):
        known = _ROLES.get(named.lower().removeprefix("messagerole."))
        # A job title in somebody's record is no role in a chat.
        return known if known and (known != "user" or any(k in record for k in _BODIES)) else None
    named = record.get("type") or record.get("kind")
    if isinstance(named, str) and ("content" in record or "parts" in record):
        return _ROLES.get(named.lower())
    return None


def _finish_reason(record: dict[str, Any]) -> str | None:
    for place in (record, record.get("response_metadata"), record.get("generation_info")):
        if isinstance(place, dict) and isinstance(reason := first(place, _FINISHES), str):
            return reason
    cut = record.get("incomplete_details")
    return str(cut["reason"]) if isinstance(cut, dict) and cut.get("reason") else None


def _block_kind(block: dict[str, Any]) -> str | None:
    named = first(block, ("type", "part_kind", "block_type"))
    if isinstance(named, str):
        return named.replace("-", "_")
    if "toolName" in block or "tool.name" in block:
        return "tool_result" if "result" in block or "output" in block else "tool_call"
    return "text" if "text" in block and not block.get("thought") else None


def _is_bare_block(record: dict[str, Any]) -> bool:
    if "role" in record:
        return False
    if len(record) == 1 and next(iter(record)) in _KEYED_BLOCKS:
        return True
    kind = _block_kind(record)
    # A retrieved document has a text too, but beside an id or a score.
    return kind in _TYPED_BLOCKS and (kind != "text" or "type" in record or len(record) == 1)


def _message(message: dict[str, Any], role: str) -> list[Turn]:
    body = first(message, _BODIES)
    if role == "tool":
        return _tool_message(message, body)
    turn, before = Turn(role, finish_reason=_finish_reason(message)), []
    if body is None:
        body = message.get("refusal")
    if isinstance(body, list):
        before = _read_blocks(body, turn)
    elif isinstance(body, dict) and _is_bare_block(body):
        before = _read_blocks([body], turn)
    elif body is not None:
        turn.text = as_json_text(body)
    # LangChain lists a call in the content, beside it, and again in the provider's own form.
    turn.calls = _requested(message) or turn.calls
    return [*before, turn]


def _read_blocks(blocks: list[Any], turn: Turn) -> list[Turn]:
    """Fills the turn. Pydantic AI keeps the system prompt among the blocks: that is returned."""
    texts, instructions = [], []
    for block in blocks:
        if not isinstance(block, dict):
            texts.append(as_json_text(block))
            continue
        kind, block = _opened(block)
        if kind in _TEXTS:
            texts.append(as_json_text(first(block, ("text", "content", "refusal")) or ""))
        elif kind == "system_prompt":
            instructions.append(Turn("system", as_json_text(block.get("content") or "")))
        elif kind in _CALLS:
            turn.calls += filter(None, [call_of(block)])
        elif kind in _REPLIES:
            turn.replies.append(_reply(block))
        elif kind in _DOCUMENTS:
            turn.documents.append(block)
    turn.text = "\n".join(texts) if texts else None
    return instructions


def _opened(block: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    for key, kind in _KEYED_BLOCKS.items():
        if isinstance(block.get(key), dict):
            return kind, block[key]
    if isinstance(block.get("message_content"), dict):
        block = block["message_content"]
    return _block_kind(block), block


def _requested(message: dict[str, Any]) -> list[Call]:
    for place in (message, message.get("additional_kwargs")):
        if isinstance(place, dict):
            listed = decoded(first(place, ("tool_calls", "toolCalls", "function_call")))
            records = listed if isinstance(listed, list) else [listed]
            if calls := [call for record in records if (call := call_of(record))]:
                return calls
    return []


def call_of(record: Any) -> Call | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("tool_call"), dict):
        record = record["tool_call"]
    inner = record["function"] if isinstance(record.get("function"), dict) else record
    name = first(inner, _NAMES)
    if not isinstance(name, str) or not name:
        return None
    arguments = as_json(first(inner, _ARGUMENTS))
    return Call(_id(record), name, {} if arguments in (None, "") else arguments)


def _id(record: dict[str, Any]) -> str | None:
    found = first(record, _IDS)
    return str(found) if found else None


def _tool_message(message: dict[str, Any], body: Any) -> list[Turn]:
    # LangChain records each tool's definition as a message in the tool's role.
    if isinstance(body, dict) and "tool_call_id" not in message and _defines_a_tool(body):
        return []
    turn = Turn("tool")
    if isinstance(blocks := decoded(body), list):
        _read_blocks(blocks, turn)
    return [Turn("tool", replies=turn.replies or [_reply({**message, "content": body})])]


def _defines_a_tool(body: dict[str, Any]) -> bool:
    return body.get("type") == "function" or "input_schema" in body or "parameters" in body


def _reply(record: dict[str, Any]) -> Reply:
    name = first(record, _NAMES)
    content = result_of(first(record, ("content", "output", "result", "response")))
    return Reply(_id(record), name if isinstance(name, str) else None, content, has_failed(record))


def has_failed(reply: dict[str, Any]) -> bool:
    return first(reply, ("is_error", "isError")) is True or reply.get("status") == "error"


def is_tool_reply(value: Any) -> TypeGuard[dict[str, Any]]:
    """A tool's message, or an MCP server's reply, as against the tool's own data."""
    if not isinstance(value, dict) or "content" not in value:
        return False
    from_mcp = value.keys() <= _MCP_RESULT and _is_text_blocks(value["content"])
    return from_mcp or value.get("type") == "tool" or "tool_call_id" in value


def result_of(value: Any) -> Any:
    """A tool's result without the message or the content blocks around it."""
    value = as_json(value)
    if is_tool_reply(value):
        return result_of(value["content"])
    is_tagged = isinstance(value, dict) and value.keys() == {"type", "value"}
    if is_tagged and value["type"] in ("json", "text"):
        return as_json(value["value"])
    if _is_text_blocks(value):
        return as_json("\n".join(block["text"] for block in value))
    return value


def _is_text_blocks(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_text_block, value))


def _is_text_block(block: Any) -> bool:
    return (
        isinstance(block, dict)
        and isinstance(block.get("text"), str)
        and block.keys() <= {"type", "text", "annotations", "cache_control", "meta", "_meta"}
    )
