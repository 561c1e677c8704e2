"""The Mesos schema, field by field, and the JSON codec against Python's protobuf."""
import base64
import json
import math
import random
import struct
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
from google.protobuf import json_format, symbol_database
from google.protobuf.descriptor import FieldDescriptor as Field

from conftest import BUILD
from web import executor
from wire import mesos, scheduler

PREFIX = "mesos.v1."
SCALARS = {Field.TYPE_DOUBLE: "double", Field.TYPE_INT64: "int64", Field.TYPE_UINT64: "uint64",
           Field.TYPE_INT32: "int32", Field.TYPE_UINT32: "uint32", Field.TYPE_BOOL: "bool",
           Field.TYPE_STRING: "string", Field.TYPE_BYTES: "bytes"}
BOUNDS = {"int32": (-2 ** 31, 2 ** 31 - 1), "uint32": (0, 2 ** 32 - 1),
          "int64": (-2 ** 63, 2 ** 63 - 1), "uint64": (0, 2 ** 64 - 1)}
LETTERS = 'ab "\\/\n\t\x01\x7fé\u2028\uffff😀'


def nested(messages):
    for message in messages:
        yield message
        yield from nested(message.nested_types)


OPERATOR = [f"{name}_pb2" for name in ("master", "agent", "quota", "maintenance", "allocator")]
FILES = [module.DESCRIPTOR
         for module in (mesos, scheduler, executor, *map(import_module, OPERATOR))]
MESSAGES = [message for file in FILES for message in nested(file.message_types_by_name.values())]
ENUMS = [enum for owner in (*FILES, *MESSAGES) for enum in owner.enum_types_by_name.values()]


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def describe(field):
    label = ("map" if is_map(field) else
             f"oneof:{field.containing_oneof.name}" if field.containing_oneof else
             {1: "optional", 2: "required", 3: "repeated"}[field.label])
    kind = SCALARS.get(field.type) or (field.message_type or field.enum_type).full_name
    words = [field.number, field.name, label, kind.removeprefix(PREFIX)]
    if field.has_default_value:
        value = field.default_value
        words.append("=" + (field.enum_type.values_by_number[value].name if field.enum_type else
                            f"{value:g}" if isinstance(value, float) else str(value).lower()))
    assert not field.GetOptions().packed
    return " ".join(map(str, words))


def test_every_field_is_as_in_mesos():
    lines = Path(__file__).with_name("mesos_v1.txt").read_text().splitlines()
    wanted = {name: set(rest.strip().split(", ")) - {""}
              for name, _, rest in (line.partition(":") for line in lines if line[0] != "#")}
    found = {message.full_name: {describe(field) for field in message.fields}
             for message in MESSAGES}
    found |= {enum.full_name: {f"{value.number} {value.name}" for value in enum.values}
              for enum in ENUMS}
    assert {name.removeprefix(PREFIX): fields for name, fields in found.items()} == wanted


def random_scalar(field, chance):
    kind = SCALARS.get(field.type)
    if field.enum_type:
        return chance.choice(field.enum_type.values).number
    if kind in BOUNDS:
        return chance.choice([*BOUNDS[kind], 0, chance.randint(*BOUNDS[kind])])
    if kind == "double":
        (anything,) = struct.unpack("d", chance.randbytes(8))
        return chance.choice([0.1, 3.0, 1e21, -math.inf, 0.0 if math.isnan(anything) else anything])
    if kind == "string":
        return "".join(chance.choices(LETTERS, k=chance.randrange(6)))
    return chance.randbytes(chance.randrange(6)) if kind == "bytes" else chance.random() < 0.5


def fill(message, chance, depth):
    """At the top every field is set, and fewer at each level down."""
    for field in message.DESCRIPTOR.fields:
        if field.label != Field.LABEL_REQUIRED and chance.random() < depth / 3:
            continue
        member = getattr(message, field.name)
        for _ in range(chance.randint(1, 2) if field.label == Field.LABEL_REPEATED else 1):
            if is_map(field):
                key, value = field.message_type.fields
                if value.message_type:
                    fill(member[random_scalar(key, chance)], chance, depth + 1)
                else:
                    member[random_scalar(key, chance)] = random_scalar(value, chance)
            elif field.message_type:
                fill(member.add() if field.label == Field.LABEL_REPEATED else member, chance,
                     depth + 1)
            elif field.label == Field.LABEL_REPEATED:
                member.append(random_scalar(field, chance))
            else:
                setattr(message, field.name, random_scalar(field, chance))
    message.SetInParent()
    return message


def with_defaults(message):
    """Mesos writes out each unset field that declares a default, but for the deprecated `role`."""
    for field in message.DESCRIPTOR.fields:
        member = getattr(message, field.name)
        if field.has_default_value and field.name != "role":
            setattr(message, field.name, member)
        elif field.message_type:
            items = (member.values() if is_map(field) else
                     member if field.label == Field.LABEL_REPEATED else
                     [member] if message.HasField(field.name) else [])
            for item in items:
                if not isinstance(item, str):
                    with_defaults(item)
    return message


def convert(messages, texts):
    lines = "".join(f"{message.DESCRIPTOR.full_name} {text}\n"
                    for message, text in zip(messages, texts))
    answers = subprocess.run([BUILD / "tests/codec"], input=lines.encode(), check=True,
                             stdout=subprocess.PIPE).stdout.decode("ascii").split("\n")[:-1]
    assert len(answers) == len(messages) and not [text for text in answers if text[:1] == "!"]
    return answers


@pytest.mark.parametrize("seed", range(3))
def test_json_round_trips_agree_with_python(seed):
    chance = random.Random(seed)
    messages = [fill(symbol_database.Default().GetPrototype(kind)(), chance, 0)
                for kind in MESSAGES if not kind.GetOptions().map_entry]
    assert len(messages) > 200

    theirs = [json.dumps(json_format.MessageToDict(message, preserving_proto_field_name=True),
                         ensure_ascii=seed % 2) for message in messages]
    for message, packed in zip(messages, convert(messages, theirs)):
        assert type(message).FromString(base64.b64decode(packed)) == message

    ours = convert(messages, [base64.b64encode(message.SerializeToString()).decode()
                              for message in messages])
    for message, text, packed in zip(messages, ours, convert(messages, ours)):
        assert json_format.Parse(text, type(message)()) == with_defaults(message)
        assert type(message).FromString(base64.b64decode(packed)) == message
