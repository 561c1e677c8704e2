#include "agent/runtime/executable.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/text.h"

/* Both limits are the kernel's. */
enum { HEAD_SIZE = 256, MAX_INTERPRETERS = 4 };

struct head {
    char bytes[HEAD_SIZE + 1]; /* ends in a NUL */
    size_t length;
};

static bool explain(const char *path, int depth, struct buf *cause);

static bool say(struct buf *cause, const char *text)
{
    buf_puts(cause, text);
    return true;
}

static void add_quoted(struct buf *cause, const char *name)
{
    buf_putc(cause, '\'');
    text_escape(cause, name, strnlen(name, HEAD_SIZE));
    buf_putc(cause, '\'');
}

static int open_with_head(const char *path, struct head *head)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    *head = (struct head){ 0 };
    ssize_t got = read(fd, head->bytes, HEAD_SIZE);
    head->length = (size_t)MAX(got, 0);
    return fd;
}

/* Explains the fault of an interpreter or a loader that the file needs. */
static bool explain_needed(const char *noun, const char *path, int depth, const char *remedy,
                           struct buf *cause)
{
    AUTO_BUF struct buf inner = { 0 };
    bool has_fault = explain(path, depth + 1, &inner);
    if (!has_fault && access(path, F_OK) == 0)
        return false;
    buf_printf(cause, "its %s ", noun);
    add_quoted(cause, path);
    if (has_fault)
        buf_printf(cause, " cannot be executed: %s", inner.data);
    else
        buf_printf(cause, " does not exist; %s", remedy);
    return true;
}

/* ---- Scripts */

static bool explain_script(struct head *head, int depth, struct buf *cause)
{
    char *line = head->bytes + strlen("#!");
    line[strcspn(line, "\n")] = '\0';
    if (strchr(line, '\r'))
        return say(cause, "its #! line ends in a carriage return, as Windows (CRLF) writes it; "
                          "convert the file, as with dos2unix");
    char *interpreter = line + strspn(line, " \t");
    size_t length = strcspn(interpreter, " \t");
    if (!length)
        return say(cause, "its #! line names no interpreter");
    if (interpreter + length == head->bytes + HEAD_SIZE)
        return say(cause, "its #! line is longer than the 255 bytes that the kernel reads");
    if (depth > MAX_INTERPRETERS)
        return say(cause, "too many scripts are each other's interpreters");
    interpreter[length] = '\0';
    return explain_needed("interpreter", interpreter, depth,
                          *interpreter == '/' ? "install it, or correct the #! line"
                                              : "a #! line needs an absolute path",
                          cause);
}

/* ---- Programs */

/* The linker defines this as the header of the running program. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static const char *machine_name(unsigned machine)
{
    static const struct {
        unsigned machine;
        const char *name;
    } names[] = {
        { .machine = EM_X86_64, .name = "x86-64" }, { .machine = EM_386, .name = "i386" },
        { .machine = EM_AARCH64, .name = "arm64" }, { .machine = EM_ARM, .name = "32-bit ARM" },
        { .machine = EM_PPC64, .name = "ppc64" },   { .machine = EM_S390, .name = "s390" },
        { .machine = EM_RISCV, .name = "RISC-V" },  { .machine = EM_MIPS, .name = "MIPS" },
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].machine == machine)
            return names[i].name;
    }
    return "another architecture";
}

static bool explain_loader(int fd, const ElfW(Ehdr) * header, int depth, struct buf *cause)
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        char loader[HEAD_SIZE] = "";
        off_t offset = (off_t)(header->e_phoff + i * sizeof(segment));
        if (pread(fd, &segment, sizeof(segment), offset) != (ssize_t)sizeof(segment) ||
            (segment.p_type == PT_INTERP &&
             pread(fd, loader, sizeof(loader) - 1, (off_t)segment.p_offset) <= 0))
            return say(cause, "the program is cut short or damaged; copy it again");
        if (segment.p_type == PT_INTERP)
            return depth <= MAX_INTERPRETERS &&
                   explain_needed("ELF loader", loader, depth,
                                  "it was built for another C library or distribution, so build "
                                  "it for this one, or link it statically",
                                  cause);
    }
    return false;
}

static bool explain_program(int fd, const struct head *head, int depth, struct buf *cause)
{
    ElfW(Ehdr) header;
    memcpy(&header, head->bytes, sizeof(header));
    if (head->length < sizeof(header))
        return say(cause, "the program is cut short or damaged; copy it again");
    bool is_swapped = header.e_ident[EI_DATA] != own_header.e_ident[EI_DATA];
    unsigned machine = is_swapped ? __builtin_bswap16(header.e_machine) : header.e_machine;
    if (machine != own_header.e_machine ||
        header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS]) {
        buf_printf(cause, "it is a program for %s, and this host is %s; use a build for that",
                   machine_name(machine), machine_name(own_header.e_machine));
        return true;
    }
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return say(cause, "it is an object file or a core dump, and not a linked program");
    return explain_loader(fd, &header, depth, cause);
}

/* ---- Other files */

static const char *foreign_format(const struct head *head)
{
    static const char UTF16[] = "it is UTF-16 text; save it as UTF-8 without a byte-order mark";
    static const char MACOS[] = "it is a program for macOS; use a build for Linux";
    static const struct {
        const char *magic;
        const char *cause;
    } formats[] = {
        { .magic = "\xef\xbb\xbf#!",
          .cause =
              "a byte-order mark (BOM) comes before its #! line; save it as UTF-8 without one" },
        { .magic = "\xff\xfe", .cause = UTF16 },
        { .magic = "\xfe\xff", .cause = UTF16 },
        { .magic = "MZ\x90", .cause = "it is a program for Windows; use a build for Linux" },
        { .magic = "\xcf\xfa\xed\xfe", .cause = MACOS },
        { .magic = "PK\x03\x04",
          .cause = "it is a zip archive or a jar; unpack it, or run it with `java -jar`" },
        { .magic = "\x1f\x8b", .cause = "it is compressed with gzip; unpack it" },
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (text_starts_with(head->bytes, formats[i].magic))
            return formats[i].cause;
    }
    /* Like a shell, this looks at the first line alone, since an installer may have data after its
     * script. */
    size_t first_line = strcspn(head->bytes, "\n");
    if (first_line < head->length && !head->bytes[first_line])
        return "it is neither a Linux program nor a script";
    return NULL;
}

bool executable_is_bare_script(const char *path)
{
    struct head head;
    AUTO_CLOSE int fd = open_with_head(path, &head);
    return !text_starts_with(head.bytes, "#!") && !text_starts_with(head.bytes, ELFMAG) &&
           !foreign_format(&head);
}

static bool explain_content(const char *path, int depth, struct buf *cause)
{
    struct head head;
    AUTO_CLOSE int fd = open_with_head(path, &head);
    if (text_starts_with(head.bytes, "#!"))
        return explain_script(&head, depth, cause);
    if (text_starts_with(head.bytes, ELFMAG))
        return explain_program(fd, &head, depth, cause);
    const char *format = foreign_format(&head);
    return format && say(cause, format);
}

/* ---- The way to the file */

bool executable_explain_closed_directory(const char *path, struct buf *cause)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *directory = xstrndup(path, MAX((size_t)(slash - path), (size_t)1));
        struct stat status;
        if (stat(directory, &status) < 0 || !S_ISDIR(status.st_mode))
            return false;
        if (access(directory, X_OK) == 0)
            continue;
        buf_puts(cause, "the user may not pass through ");
        add_quoted(cause, directory);
        buf_printf(cause, ", which has mode %04o and belongs to uid %u", status.st_mode & ALLPERMS,
                   status.st_uid);
        return true;
    }
    return false;
}

static bool explain_absence(const char *path, int problem, struct buf *cause)
{
    char target[PATH_MAX] = "";
    if (problem == EACCES && executable_explain_closed_directory(path, cause))
        return true;
    if (readlink(path, target, sizeof(target) - 1) < 0)
        return false;
    buf_puts(cause, "it is a link to ");
    add_quoted(cause, target);
    buf_printf(cause, ": %s", strerror(problem));
    return true;
}

static bool explain(const char *path, int depth, struct buf *cause)
{
    struct stat status;
    struct statvfs disk;
    if (stat(path, &status) < 0)
        return explain_absence(path, errno, cause);
    if (S_ISDIR(status.st_mode))
        return say(cause, "it is a directory");
    if (!S_ISREG(status.st_mode))
        return say(cause, "it is not a regular file");
    if (statvfs(path, &disk) == 0 && disk.f_flag & ST_NOEXEC)
        return say(cause, "its file system is mounted noexec; put it on another, or have the "
                          "operator mount that one with exec");
    if (access(path, X_OK) == 0)
        return explain_content(path, depth, cause);
    buf_printf(cause,
               "Permission denied: it has mode %04o and belongs to uid %u; use chmod +x, or set "
               "`executable` on its URI",
               status.st_mode & ALLPERMS, status.st_uid);
    return true;
}

bool executable_explain(const char *path, struct buf *cause)
{
    return explain(path, 0, cause);
}
