#include <assert.h>

#include "tenter.h"

ON_TOOL_CALL {
    const char *kept = get_state("calls");
    int count = (kept ? atoi(kept) : 0) + 1;
    char digits[16];
    sprintf(digits, "%d", count);
    set_state("calls", digits);
    if (count > atoi(json_get(config(), "max_calls", "100"))) require_approval("that is a lot of calls");
    EACH_WRITE(path, call) {
        if (ends_with(path, ".lock")) CANCEL("let the package manager write lock files");
    }
    const char *line = json_get(call->arguments, "command", "");
    if (strcmp(line, "git log") == 0) MODIFY("{\"command\": \"git log -n 20\"}");
    assert(strcmp(line, "crash") != 0 && "as asked");
    EACH_COMMAND(argv, call) {
        if (strcmp(c_string(argv->ptr[0]), "sudo") == 0) RETRY("do it without sudo");
    }
    ALLOW();
}

ON_TOOL_RESULT {
    if (output->failed) ALLOW();
    char *text = c_string(output->text);
    for (char *at = text; (at = strstr(at, "hunter2"));) memset(at, '*', strlen("hunter2"));
    MODIFY(text);
}

REGIONS_HOOK(on_stage_enter) {
    char *text = malloc(scope->stage.len + sizeof "Stage: ");
    sprintf(text, "Stage: %s", c_string(scope->stage));
    regions->len = 1;
    regions->ptr[0].text = text_of(text);
    MODIFY_REGIONS(*regions);
}

void exports_tenter_plugin_tools_describe(TYPE(tools, list_definition) *tools) {
    tools->len = 1;
    tools->ptr = malloc(sizeof *tools->ptr);
    *tools->ptr = (TYPE(tools, definition)){text_of("echo"), text_of("Say it back"), text_of("{\"type\": \"object\"}")};
}

bool exports_tenter_plugin_tools_call(TYPE(tools, scope) *scope, Text *name, Text *arguments, Text *result, Text *error) {
    const char *text = json_get(*arguments, "text", NULL);
    *(text ? result : error) = text_of(text ? text : "nothing to say");
    return text != NULL;
}
