#!/bin/sh
if grep -q -e --force; then echo "no force"; fi
