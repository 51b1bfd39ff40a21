#!/bin/sh
case $(jq -r .tool_input.command) in *--force*) echo "no force" ;; esac
