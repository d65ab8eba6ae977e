/* Reading a user's text file, and writing output files. Each test runs in a folder of its own. */
#include "base/input.h"
#include "base/output.h"
#include "base/text.h"
#include "base/vec.h"

#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define CONTENT(text) (&(struct buffer){.data = (uint8_t *)(text), .size = sizeof(text) - 1})

static char folder[PATH_MAX];

static int enter_folder(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "%s/heapwire-XXXXXX", P_tmpdir);
    return mkdtemp(folder) ? chdir(folder) : -1;
}

/* Returns how many files there were, hidden drafts included. */
static size_t empty_folder(void)
{
    glob_t found = {0};
    size_t count = 0;
    glob("*", GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += unlink(found.gl_pathv[i]) == 0;
    globfree(&found);
    return count;
}

static int leave_folder(void **state)
{
    (void)state;
    empty_folder();
    return rmdir(folder);
}

static void assert_holds(const char *path, const char *expected)
{
    struct buffer content = {0};
    assert_int_equal(input_read(path, 100, &content, NULL), 0);
    assert_string_equal(text_of(&content), expected);
    buffer_free(&content);
}

static void test_lines_come_clean_with_their_numbers(void **state)
{
    (void)state;
    output_save("in", CONTENT("\xEF\xBB\xBF one \r\n\r\n# note\n\ttwo # why\r{lambda#1}"), NULL);
    struct line_reader reader;
    struct buffer seen = {0};
    assert_int_equal(line_reader_open(&reader, "in", NULL), 0);
    for (char *line; line_reader_next(&reader, &line, NULL) > 0;)
        buffer_printf(&seen, "%u=%s|", reader.number, line);
    assert_string_equal(text_of(&seen), "1=one|4=two|5={lambda#1}|");
    line_reader_close(&reader);
    buffer_free(&seen);
}

static void test_unreadable_input_is_explained(void **state)
{
    (void)state;
    struct line_reader reader;
    struct error error;
    char *line;
    output_save("wide", CONTENT("\xFF\xFEo\0k\0"), NULL);
    assert_int_equal(line_reader_open(&reader, "wide", &error), 0);
    assert_int_equal(line_reader_next(&reader, &line, &error), -EILSEQ);
    assert_non_null(strstr(error.text, "UTF-8"));
    line_reader_close(&reader);

    struct buffer content = {0};
    assert_int_equal(input_read("/dev/zero", 1 << 20, &content, &error), -EFBIG);
    assert_int_equal(input_read(".", 1 << 20, &content, &error), -EISDIR);
    buffer_free(&content);
}

static void test_a_file_appears_whole_and_private(void **state)
{
    (void)state;
    assert_int_equal(output_save("out", CONTENT("old"), NULL), 0);
    chmod("out", 0666);
    struct output output;
    assert_int_equal(output_open(&output, "out", NULL), 0);
    assert_int_equal(output_write(&output, "new", 3, NULL), 0);
    assert_holds("out", "old");
    assert_int_equal(output_commit(&output, NULL), 0);
    assert_holds("out", "new");

    struct stat status;
    stat("out", &status);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(empty_folder(), 1);
}

static void test_a_failed_write_keeps_the_old_file_and_raises_nothing(void **state)
{
    (void)state;
    output_save("out", CONTENT("old"), NULL);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    int result = output_save("out", CONTENT("too long"), NULL);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(result, -EFBIG);
    assert_holds("out", "old");
    assert_int_equal(empty_folder(), 1);
}

static void test_checking_leaves_no_trace(void **state)
{
    (void)state;
    assert_int_equal(output_check("out", NULL), 0);
    assert_int_equal(output_check("missing/out", NULL), -ENOENT);
    assert_int_equal(output_check("missing/", NULL), -ENOENT);
    assert_int_equal(output_check(".", NULL), -EISDIR);
    assert_int_equal(empty_folder(), 0);
}

static void test_generated_names_never_overwrite(void **state)
{
    (void)state;
    char path[PATH_MAX];
    assert_int_equal(symlink("victim", "run-2.gz"), 0);
    assert_int_equal(output_save_new("run", ".gz", CONTENT("first"), path, NULL), 0);
    assert_int_equal(output_save_new("run", ".gz", CONTENT("second"), path, NULL), 0);
    assert_string_equal(path, "run-3.gz");
    assert_holds("run.gz", "first");
    assert_holds("run-3.gz", "second");
    assert_int_equal(empty_folder(), 3);
}

static void test_a_fifo_is_written_to_and_may_lose_its_reader(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_int_equal(output_check("pipe", NULL), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct output output;
    assert_int_equal(output_open(&output, "pipe", NULL), 0);
    assert_int_equal(output_write(&output, "abc", 3, NULL), 0);
    char got[4] = "";
    assert_int_equal(read(reader, got, 3), 3);
    close(reader);
    assert_int_equal(output_write(&output, "abc", 3, NULL), -EPIPE);
    output_abandon(&output);
    assert_int_equal(empty_folder(), 1);
}

static void test_our_own_link_is_followed(void **state)
{
    (void)state;
    assert_int_equal(symlink("real", "link"), 0);
    output_save("real", CONTENT("old"), NULL);
    assert_int_equal(output_save("link", CONTENT("new"), NULL), 0);
    assert_holds("real", "new");

    /* Only root can make a link that belongs to someone else. */
    if (lchown("link", 65534, 65534) == 0 && geteuid() != 65534) {
        assert_int_equal(output_save("link", CONTENT("planted"), NULL), -EACCES);
        assert_holds("real", "new");
    }
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(test_lines_come_clean_with_their_numbers),
        IN_FOLDER(test_unreadable_input_is_explained),
        IN_FOLDER(test_a_file_appears_whole_and_private),
        IN_FOLDER(test_a_failed_write_keeps_the_old_file_and_raises_nothing),
        IN_FOLDER(test_checking_leaves_no_trace),
        IN_FOLDER(test_generated_names_never_overwrite),
        IN_FOLDER(test_a_fifo_is_written_to_and_may_lose_its_reader),
        IN_FOLDER(test_our_own_link_is_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
