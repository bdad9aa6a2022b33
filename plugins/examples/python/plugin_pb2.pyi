from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_INPUT: _ClassVar[Kind]
    KIND_FILTER: _ClassVar[Kind]
    KIND_OUTPUT: _ClassVar[Kind]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_ACCEPTED: _ClassVar[Verdict]
    VERDICT_RETRY: _ClassVar[Verdict]
    VERDICT_REJECTED: _ClassVar[Verdict]
KIND_UNSPECIFIED: Kind
KIND_INPUT: Kind
KIND_FILTER: Kind
KIND_OUTPUT: Kind
VERDICT_UNSPECIFIED: Verdict
VERDICT_ACCEPTED: Verdict
VERDICT_RETRY: Verdict
VERDICT_REJECTED: Verdict

class DescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("kind", "name", "summary", "settings", "capabilities", "defaults", "fixed")
    class DefaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    DEFAULTS_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    kind: Kind
    name: str
    summary: str
    settings: _containers.RepeatedCompositeFieldContainer[Setting]
    capabilities: _containers.RepeatedScalarFieldContainer[str]
    defaults: _containers.ScalarMap[str, str]
    fixed: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kind: _Optional[_Union[Kind, str]] = ..., name: _Optional[str] = ..., summary: _Optional[str] = ..., settings: _Optional[_Iterable[_Union[Setting, _Mapping]]] = ..., capabilities: _Optional[_Iterable[str]] = ..., defaults: _Optional[_Mapping[str, str]] = ..., fixed: _Optional[_Iterable[str]] = ...) -> None: ...

class Setting(_message.Message):
    __slots__ = ("key", "type", "help", "required", "default_value", "min", "max", "choices", "element", "members", "optional")
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        TYPE_ANY: _ClassVar[Setting.Type]
        TYPE_STRING: _ClassVar[Setting.Type]
        TYPE_BOOLEAN: _ClassVar[Setting.Type]
        TYPE_INTEGER: _ClassVar[Setting.Type]
        TYPE_NUMBER: _ClassVar[Setting.Type]
        TYPE_DURATION: _ClassVar[Setting.Type]
        TYPE_SIZE: _ClassVar[Setting.Type]
        TYPE_SECRET: _ClassVar[Setting.Type]
        TYPE_PATH: _ClassVar[Setting.Type]
        TYPE_LIST: _ClassVar[Setting.Type]
        TYPE_MAP: _ClassVar[Setting.Type]
        TYPE_TABLE: _ClassVar[Setting.Type]
    TYPE_ANY: Setting.Type
    TYPE_STRING: Setting.Type
    TYPE_BOOLEAN: Setting.Type
    TYPE_INTEGER: Setting.Type
    TYPE_NUMBER: Setting.Type
    TYPE_DURATION: Setting.Type
    TYPE_SIZE: Setting.Type
    TYPE_SECRET: Setting.Type
    TYPE_PATH: Setting.Type
    TYPE_LIST: Setting.Type
    TYPE_MAP: Setting.Type
    TYPE_TABLE: Setting.Type
    KEY_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    HELP_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    key: str
    type: Setting.Type
    help: str
    required: bool
    default_value: str
    min: str
    max: str
    choices: _containers.RepeatedScalarFieldContainer[str]
    element: Setting
    members: _containers.RepeatedCompositeFieldContainer[Setting]
    optional: bool
    def __init__(self, key: _Optional[str] = ..., type: _Optional[_Union[Setting.Type, str]] = ..., help: _Optional[str] = ..., required: _Optional[bool] = ..., default_value: _Optional[str] = ..., min: _Optional[str] = ..., max: _Optional[str] = ..., choices: _Optional[_Iterable[str]] = ..., element: _Optional[_Union[Setting, _Mapping]] = ..., members: _Optional[_Iterable[_Union[Setting, _Mapping]]] = ..., optional: _Optional[bool] = ...) -> None: ...

class ConfigureRequest(_message.Message):
    __slots__ = ("config", "config_dir")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CONFIG_DIR_FIELD_NUMBER: _ClassVar[int]
    config: str
    config_dir: str
    def __init__(self, config: _Optional[str] = ..., config_dir: _Optional[str] = ...) -> None: ...

class ConfigureResponse(_message.Message):
    __slots__ = ("problems", "capabilities")
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    problems: _containers.RepeatedCompositeFieldContainer[Problem]
    capabilities: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, problems: _Optional[_Iterable[_Union[Problem, _Mapping]]] = ..., capabilities: _Optional[_Iterable[str]] = ...) -> None: ...

class Problem(_message.Message):
    __slots__ = ("key", "message")
    KEY_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    key: str
    message: str
    def __init__(self, key: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class OpenRequest(_message.Message):
    __slots__ = ("node", "pipeline", "name", "dir", "max_batch_size", "capabilities")
    NODE_FIELD_NUMBER: _ClassVar[int]
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    DIR_FIELD_NUMBER: _ClassVar[int]
    MAX_BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    node: str
    pipeline: str
    name: str
    dir: str
    max_batch_size: int
    capabilities: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, node: _Optional[str] = ..., pipeline: _Optional[str] = ..., name: _Optional[str] = ..., dir: _Optional[str] = ..., max_batch_size: _Optional[int] = ..., capabilities: _Optional[_Iterable[str]] = ...) -> None: ...

class OpenResponse(_message.Message):
    __slots__ = ("stage",)
    STAGE_FIELD_NUMBER: _ClassVar[int]
    stage: Stage
    def __init__(self, stage: _Optional[_Union[Stage, _Mapping]] = ...) -> None: ...

class Stage(_message.Message):
    __slots__ = ("emits", "interval_ns")
    EMITS_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_NS_FIELD_NUMBER: _ClassVar[int]
    emits: bool
    interval_ns: int
    def __init__(self, emits: _Optional[bool] = ..., interval_ns: _Optional[int] = ...) -> None: ...

class InputRequest(_message.Message):
    __slots__ = ("credit", "safe", "start", "stop")
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    SAFE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    credit: int
    safe: int
    start: bool
    stop: bool
    def __init__(self, credit: _Optional[int] = ..., safe: _Optional[int] = ..., start: _Optional[bool] = ..., stop: _Optional[bool] = ...) -> None: ...

class InputResponse(_message.Message):
    __slots__ = ("records", "batch", "ended")
    class Batch(_message.Message):
        __slots__ = ("size",)
        SIZE_FIELD_NUMBER: _ClassVar[int]
        size: int
        def __init__(self, size: _Optional[int] = ...) -> None: ...
    class Ended(_message.Message):
        __slots__ = ("error",)
        ERROR_FIELD_NUMBER: _ClassVar[int]
        error: str
        def __init__(self, error: _Optional[str] = ...) -> None: ...
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    records: bytes
    batch: InputResponse.Batch
    ended: InputResponse.Ended
    def __init__(self, records: _Optional[bytes] = ..., batch: _Optional[_Union[InputResponse.Batch, _Mapping]] = ..., ended: _Optional[_Union[InputResponse.Ended, _Mapping]] = ...) -> None: ...

class FilterRequest(_message.Message):
    __slots__ = ("records", "batch", "emit")
    class Batch(_message.Message):
        __slots__ = ("size", "max_reply_size")
        SIZE_FIELD_NUMBER: _ClassVar[int]
        MAX_REPLY_SIZE_FIELD_NUMBER: _ClassVar[int]
        size: int
        max_reply_size: int
        def __init__(self, size: _Optional[int] = ..., max_reply_size: _Optional[int] = ...) -> None: ...
    class Emit(_message.Message):
        __slots__ = ("last", "max_reply_size")
        LAST_FIELD_NUMBER: _ClassVar[int]
        MAX_REPLY_SIZE_FIELD_NUMBER: _ClassVar[int]
        last: bool
        max_reply_size: int
        def __init__(self, last: _Optional[bool] = ..., max_reply_size: _Optional[int] = ...) -> None: ...
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    EMIT_FIELD_NUMBER: _ClassVar[int]
    records: bytes
    batch: FilterRequest.Batch
    emit: FilterRequest.Emit
    def __init__(self, records: _Optional[bytes] = ..., batch: _Optional[_Union[FilterRequest.Batch, _Mapping]] = ..., emit: _Optional[_Union[FilterRequest.Emit, _Mapping]] = ...) -> None: ...

class FilterResponse(_message.Message):
    __slots__ = ("records", "reply")
    class Reply(_message.Message):
        __slots__ = ("size", "counts", "error", "too_large", "panics", "more")
        SIZE_FIELD_NUMBER: _ClassVar[int]
        COUNTS_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        TOO_LARGE_FIELD_NUMBER: _ClassVar[int]
        PANICS_FIELD_NUMBER: _ClassVar[int]
        MORE_FIELD_NUMBER: _ClassVar[int]
        size: int
        counts: _containers.RepeatedScalarFieldContainer[int]
        error: str
        too_large: _containers.RepeatedScalarFieldContainer[int]
        panics: int
        more: bool
        def __init__(self, size: _Optional[int] = ..., counts: _Optional[_Iterable[int]] = ..., error: _Optional[str] = ..., too_large: _Optional[_Iterable[int]] = ..., panics: _Optional[int] = ..., more: _Optional[bool] = ...) -> None: ...
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    records: bytes
    reply: FilterResponse.Reply
    def __init__(self, records: _Optional[bytes] = ..., reply: _Optional[_Union[FilterResponse.Reply, _Mapping]] = ...) -> None: ...

class DeliveryID(_message.Message):
    __slots__ = ("run", "serial", "attempt")
    RUN_FIELD_NUMBER: _ClassVar[int]
    SERIAL_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    run: int
    serial: int
    attempt: int
    def __init__(self, run: _Optional[int] = ..., serial: _Optional[int] = ..., attempt: _Optional[int] = ...) -> None: ...

class OutputRequest(_message.Message):
    __slots__ = ("records", "delivery", "flush")
    class Delivery(_message.Message):
        __slots__ = ("id", "size", "epoch")
        ID_FIELD_NUMBER: _ClassVar[int]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        EPOCH_FIELD_NUMBER: _ClassVar[int]
        id: DeliveryID
        size: int
        epoch: int
        def __init__(self, id: _Optional[_Union[DeliveryID, _Mapping]] = ..., size: _Optional[int] = ..., epoch: _Optional[int] = ...) -> None: ...
    class Flush(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    FLUSH_FIELD_NUMBER: _ClassVar[int]
    records: bytes
    delivery: OutputRequest.Delivery
    flush: OutputRequest.Flush
    def __init__(self, records: _Optional[bytes] = ..., delivery: _Optional[_Union[OutputRequest.Delivery, _Mapping]] = ..., flush: _Optional[_Union[OutputRequest.Flush, _Mapping]] = ...) -> None: ...

class OutputResponse(_message.Message):
    __slots__ = ("answer", "deferred", "flushed")
    class Flushed(_message.Message):
        __slots__ = ("error",)
        ERROR_FIELD_NUMBER: _ClassVar[int]
        error: str
        def __init__(self, error: _Optional[str] = ...) -> None: ...
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    DEFERRED_FIELD_NUMBER: _ClassVar[int]
    FLUSHED_FIELD_NUMBER: _ClassVar[int]
    answer: Answer
    deferred: DeliveryID
    flushed: OutputResponse.Flushed
    def __init__(self, answer: _Optional[_Union[Answer, _Mapping]] = ..., deferred: _Optional[_Union[DeliveryID, _Mapping]] = ..., flushed: _Optional[_Union[OutputResponse.Flushed, _Mapping]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("id", "verdict", "reason", "retry_after_ms", "exceptions", "more")
    class Exception(_message.Message):
        __slots__ = ("offset", "verdict", "reason")
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        VERDICT_FIELD_NUMBER: _ClassVar[int]
        REASON_FIELD_NUMBER: _ClassVar[int]
        offset: int
        verdict: Verdict
        reason: str
        def __init__(self, offset: _Optional[int] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_MS_FIELD_NUMBER: _ClassVar[int]
    EXCEPTIONS_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    id: DeliveryID
    verdict: Verdict
    reason: str
    retry_after_ms: int
    exceptions: _containers.RepeatedCompositeFieldContainer[Answer.Exception]
    more: bool
    def __init__(self, id: _Optional[_Union[DeliveryID, _Mapping]] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ..., retry_after_ms: _Optional[int] = ..., exceptions: _Optional[_Iterable[_Union[Answer.Exception, _Mapping]]] = ..., more: _Optional[bool] = ...) -> None: ...

class MeasureRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MeasureResponse(_message.Message):
    __slots__ = ("metrics",)
    METRICS_FIELD_NUMBER: _ClassVar[int]
    metrics: _containers.RepeatedCompositeFieldContainer[Metric]
    def __init__(self, metrics: _Optional[_Iterable[_Union[Metric, _Mapping]]] = ...) -> None: ...

class Metric(_message.Message):
    __slots__ = ("name", "labels", "value", "help")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    HELP_FIELD_NUMBER: _ClassVar[int]
    name: str
    labels: _containers.ScalarMap[str, str]
    value: float
    help: str
    def __init__(self, name: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., value: _Optional[float] = ..., help: _Optional[str] = ...) -> None: ...

class ReloadRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReloadResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AwaitRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AwaitResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CloseRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CloseResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
