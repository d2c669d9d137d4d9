/* The tally of `tenon conform`: lines for people, and JUnit XML for CI. */
#include "conform/report.h"

#include <unistd.h>

#include "files.h"

#define ERASE_LINE "\r\033[K"

Report report_new(void)
{
    return (Report){.junit = g_string_new(NULL), .shows_progress = isatty(STDERR_FILENO)};
}

void report_clear(Report *report)
{
    g_string_free(report->junit, TRUE);
}

void report_progress(const Report *report, const char *subject, const char *check)
{
    g_autofree char *name = g_path_get_basename(subject);
    g_autofree char *ascii = g_strescape(name, NULL);

    if (report->shows_progress)
        fprintf(stderr, ERASE_LINE "%zu done; %.50s: %s", report->n_passed + report->n_failed,
                ascii, check);
}

void report_note(const Report *report, const char *note)
{
    if (report->shows_progress)
        fputs(ERASE_LINE, stderr);
    print_line("%s", note);
    fflush(stdout);
}

/* XML 1.0 cannot hold control characters, even escaped. */
static void append_attribute(GString *xml, const char *name, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    for (char *at = valid; *at; at++)
        *at = (char)(g_ascii_iscntrl(*at) ? '?' : *at);

    g_autofree char *escaped = g_markup_escape_text(valid, -1);

    g_string_append_printf(xml, " %s=\"%s\"", name, escaped);
}

void report_add(Report *report, const char *subject, const char *check, const char *failure,
                const char *repeat)
{
    g_string_append(report->junit, "  <testcase");
    append_attribute(report->junit, "classname", subject);
    append_attribute(report->junit, "name", check);
    if (!failure) {
        g_string_append(report->junit, "/>\n");
        report->n_passed++;
        return;
    }

    g_autofree char *line = g_strdup_printf("FAIL %s: %s", subject, failure);
    g_autofree char *hint = g_strconcat("  repeat: ", repeat, NULL);

    append_attribute(g_string_append(report->junit, "><failure"), "message", failure);
    g_string_append(report->junit, "/></testcase>\n");
    report->n_failed++;
    report_note(report, line);
    if (repeat)
        report_note(report, hint);
}

int report_finish(const Report *report, const char *junit_path)
{
    g_autofree char *tally =
        g_strdup_printf("%zu passed, %zu failed", report->n_passed, report->n_failed);
    g_autofree char *xml = g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<testsuite name=\"tenon conform\" tests=\"%zu\" failures=\"%zu\">\n%s</testsuite>\n",
        report->n_passed + report->n_failed, report->n_failed, report->junit->str);

    if (report->n_failed > 0)
        fprintf(stderr, "%stenon: not all checks pass\n", report->shows_progress ? ERASE_LINE : "");
    report_note(report, tally);
    if (junit_path && cli_exit(text_write(junit_path, xml)) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    return report->n_failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
