/*
 * mpyflops is a Valgrind tool that counts executed floating-point operations.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 * It links to Valgrind's core, and so is under Valgrind's licence; see COPYING in this folder.
 */
#include "format/emulator_request.h"

#include <pub_tool_basics.h>

#include <pub_tool_libcbase.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_threadstate.h>
#include <pub_tool_tooliface.h>

enum precision { DOUBLE, SINGLE, PRECISIONS };

/*
 * Valgrind runs one thread at a time, so one pair of counts serves all threads, and is shared out
 * at each switch.
 */
static ULong total[PRECISIONS];
static ULong total_at_switch[PRECISIONS];
static ULong (*by_thread)[PRECISIONS];
static ThreadId running;

struct weight {
    enum precision precision;
    Int operations;
    enum { OTHER, VECTOR_ADD = 1, VECTOR_SUBTRACT = 2 } kind;
};

/* clang-format off */
#define FAMILY(suffix, precision, lanes) \
    case Iop_Add##suffix: return (struct weight){precision, lanes, (lanes) > 1 ? VECTOR_ADD : OTHER}; \
    case Iop_Sub##suffix: return (struct weight){precision, lanes, (lanes) > 1 ? VECTOR_SUBTRACT : OTHER}; \
    case Iop_Mul##suffix: case Iop_Div##suffix: case Iop_Sqrt##suffix: \
        return (struct weight){precision, lanes, OTHER};

/*
 * Additions, subtractions, multiplications, divisions and square roots count as one operation, and
 * a fused multiply-add counts as two.
 */
static struct weight weight_of(IROp operation)
{
    switch (operation) {
    FAMILY(F64, DOUBLE, 1) FAMILY(64F0x2, DOUBLE, 1) FAMILY(64Fx2, DOUBLE, 2) FAMILY(64Fx4, DOUBLE, 4)
    FAMILY(F32, SINGLE, 1) FAMILY(32F0x4, SINGLE, 1) FAMILY(32Fx4, SINGLE, 4) FAMILY(32Fx8, SINGLE, 8)
    case Iop_MAddF64: case Iop_MSubF64: return (struct weight){DOUBLE, 2, OTHER};
    case Iop_MAddF32: case Iop_MSubF32: return (struct weight){SINGLE, 2, OTHER};
    default: return (struct weight){DOUBLE, 0, OTHER};
    }
}
/* clang-format on */

static IROp operation_of(const IRStmt *statement)
{
    if (statement->tag != Ist_WrTmp)
        return Iop_INVALID;
    const IRExpr *value = statement->Ist.WrTmp.data;
    switch (value->tag) {
    case Iex_Unop:
        return value->Iex.Unop.op;
    case Iex_Binop:
        return value->Iex.Binop.op;
    case Iex_Triop:
        return value->Iex.Triop.details->op;
    case Iex_Qop:
        return value->Iex.Qop.details->op;
    default:
        return Iop_INVALID;
    }
}

static void add_to_totals(IRSB *block, Long pending[PRECISIONS])
{
    for (Int p = 0; p < PRECISIONS; p++) {
        if (!pending[p])
            continue;
        IRTemp before = newIRTemp(block->tyenv, Ity_I64);
        IRTemp after = newIRTemp(block->tyenv, Ity_I64);
        IRExpr *address = mkIRExpr_HWord((HWord)&total[p]);
        addStmtToIRSB(block, IRStmt_WrTmp(before, IRExpr_Load(Iend_LE, Ity_I64, address)));
        addStmtToIRSB(
            block, IRStmt_WrTmp(after, IRExpr_Binop(Iop_Add64, IRExpr_RdTmp(before),
                                                    IRExpr_Const(IRConst_U64((ULong)pending[p])))));
        addStmtToIRSB(block, IRStmt_Store(Iend_LE, address, IRExpr_RdTmp(after)));
        pending[p] = 0;
    }
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *original, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word)
{
    (void)closure, (void)layout, (void)extents, (void)host, (void)guest_word, (void)host_word;
    IRSB *block = deepCopyIRSBExceptStmts(original);
    Long pending[PRECISIONS] = {0};
    UInt kinds = OTHER; /* in this instruction */
    for (Int i = 0; i < original->stmts_used; i++) {
        IRStmt *statement = original->stmts[i];
        struct weight weight = weight_of(operation_of(statement));
        if (statement->tag == Ist_IMark)
            kinds = OTHER;
        if (statement->tag == Ist_Exit)
            add_to_totals(block, pending);
        /* x86's addsub is translated as a whole sum and a whole difference, half of each being
         * used. */
        if (!weight.kind || !(kinds & ~(UInt)weight.kind))
            pending[weight.precision] += weight.operations;
        if (!kinds)
            kinds = weight.kind;
        addStmtToIRSB(block, statement);
    }
    add_to_totals(block, pending);
    return block;
}

static void switch_to(ThreadId thread, ULong blocks_done)
{
    (void)blocks_done;
    for (Int p = 0; p < PRECISIONS; p++) {
        by_thread[running][p] += total[p] - total_at_switch[p];
        total_at_switch[p] = total[p];
    }
    running = thread;
}

static Bool answer(ThreadId thread, UWord *arguments, UWord *result)
{
    if (arguments[0] != EMULATOR_REQUEST)
        return False;
    switch_to(thread, 0);
    VG_(memcpy)((void *)arguments[1], arguments[2] ? total : by_thread[thread], sizeof total);
    *result = 1;
    return True;
}

static void begin(void)
{
    by_thread = VG_(calloc)(EMULATOR_TOOL, VG_N_THREADS, sizeof *by_thread);
}

static void end(Int status)
{
    (void)status;
}

static void describe(void)
{
    VG_(details_name)(EMULATOR_TOOL);
    VG_(details_version)(NULL);
    VG_(details_description)("a counter of floating-point operations");
    VG_(details_copyright_author)("Part of mpyprof, under the GNU GPL, version 2 or later.");
    VG_(details_bug_reports_to)("the mpyprof project");
    VG_(basic_tool_funcs)(begin, instrument, end);
    VG_(needs_client_requests)(answer);
    VG_(track_start_client_code)(switch_to);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
