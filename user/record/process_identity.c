#include "process_identity.h"

#include "process/proc.h"

#define KEY_WORDS 4

/* An exec moves the stack. Its address would help to attack the process, so a log gets only a hash
 * of it, with a key that is never stored. */
static uint32_t program_at(uint64_t stack_start)
{
    static uint32_t key[KEY_WORDS];
    static gsize has_key;
    uint32_t digest[8];
    gsize size = sizeof(digest);

    if (g_once_init_enter(&has_key)) {
        for (int i = 0; i < KEY_WORDS; i++)
            key[i] = g_random_int();
        g_once_init_leave(&has_key, true);
    }

    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const uint8_t *)key, sizeof(key));

    g_hmac_update(hmac, (const uint8_t *)&stack_start, sizeof(stack_start));
    g_hmac_get_digest(hmac, (uint8_t *)digest, &size);
    return digest[0] >> 1;
}

struct process_identity process_identity_from(uint64_t start_ticks, uint64_t stack_start)
{
    return (struct process_identity){start_ticks, stack_start ? program_at(stack_start) : 0};
}

struct process_identity process_identity_of(pid_t pid)
{
    return process_identity_from(proc_start_ticks(pid), proc_stack_start(pid));
}
