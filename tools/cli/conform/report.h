/* The tally of `tenon conform`: lines for people, and JUnit XML for CI. */
#pragma once

#include "cli.h"

typedef struct {
    size_t n_passed, n_failed;
    GString *junit; /* the test cases so far */
    bool shows_progress;
} Report;

Report report_new(void);
void report_clear(Report *report);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

/* On a terminal, says what is being done. */
void report_progress(const Report *report, const char *subject, const char *check);

/* @failure is NULL for a pass. @repeat, or NULL, is a command that repeats it. */
void report_add(Report *report, const char *subject, const char *check, const char *failure,
                const char *repeat);

/* Prints a line that counts for nothing. */
void report_note(const Report *report, const char *note);

/* Prints the last line, writes the XML to @junit_path unless NULL, and yields the exit status. */
int report_finish(const Report *report, const char *junit_path);
