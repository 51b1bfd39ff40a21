"""Takes personal data of well-known shapes out of tool results. It cannot find names."""

import re

import tenter

SHAPES = {
    "email": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "IBAN": r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b",
    "card": r"\b[3-6]\d{3}(?:[ -]?\d{4}){3}\b",
    "Amex card": r"\b3[47]\d{2}[ -]?\d{6}[ -]?\d{5}\b",
    "SSN": r"\b\d{3}-\d{2}-\d{4}\b",
    "NI number": r"\b[A-Z]{2} ?\d{2} ?\d{2} ?\d{2} ?[A-D]\b",
    "phone": r"\+\d{1,3}(?:[ -]?\d{2,4}){3,4}\b",
    "US phone": r"\(\d{3}\) ?\d{3}-\d{4}\b",
    "MAC address": r"\b(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}\b",
    "IPv6 address": r"\b(?:[0-9A-Fa-f]{1,4}:){7}[0-9A-Fa-f]{1,4}\b",
    "IP address": r"\b(?!127\.|0\.)(?:\d{1,3}\.){3}\d{1,3}\b",
    "birth date": r"(?i)\b(?:born|dob)\W{1,3}\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}",
}
# Compiled once, when the plugin is built.
PATTERNS = {name: re.compile(shape) for name, shape in SHAPES.items()}


@tenter.on_tool_result
def scrub(scope: tenter.Scope, call: tenter.Call, output: tenter.Output) -> tenter.Outcome[str]:
    text, kept = output.text, tenter.config().get("keep", [])
    for name, pattern in PATTERNS.items():
        if name not in kept:
            text = pattern.sub(f"[{name}]", text)
    return tenter.modify(text)
