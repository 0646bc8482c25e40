<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libtickprof.so.0'>
  <elf-function-symbols>
    <elf-symbol name='tickprof_abi_enter' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_abi_enter_trampoline' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_abi_leave' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_abi_leave_trampoline' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_abi_pop_to' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_abi_pop_to_trampoline' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_abi_push' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_abi_push_trampoline' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_attach' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_clear' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_create' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_destroy' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_detach' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_drain' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_pause' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_resume' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_summary_get' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_collector_tree' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_fiber_create' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_fiber_destroy' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_fiber_switch' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_flush' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_heap_alloc' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_heap_free' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_label_get' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_label_set' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_lock_release' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_lock_wait_begin' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_lock_wait_end' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_method_register' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_after_sigmask' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_before_exit' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_before_filter' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_before_sigaction' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_before_sigmask' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_finish_start' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_hides_handler' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_thread_begins' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_preload_wants_threads' version='TICKPROF_PRIVATE' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_request_begin' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_request_current' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_request_end' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_request_queue' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_request_resume' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_request_set_id' version='TICKPROF_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_resume' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_start' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_stats_get' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_stop' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_suspend' version='TICKPROF_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <elf-variable-symbols>
    <elf-symbol name='tickprof_abi_self' size='8' version='TICKPROF_0.1' is-default-version='yes' type='tls-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='../../lib/session/api.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <class-decl name='tickprof_opts' size-in-bits='1344' is-struct='yes' visibility='default' id='ea118342'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='hz' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='max_depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='children' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='perf' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='native' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='signal' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='control' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='flush_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='delay_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='rotate_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='rotate_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='disk_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='memory_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='out' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='service' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='labels' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='sink' type-id='7edebf82' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='sink_context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='log' type-id='931f688b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='log_context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='log_to' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='budget_ppm' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='heap' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='locks' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_stats' size-in-bits='1600' is-struct='yes' visibility='default' id='f363820f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='running' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='samples' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dropped_samples' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='ticks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='late_ticks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='median_interval_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='chunks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='profiler_cpu_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='losses' type-id='b316cf0d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <typedef-decl name='tickprof_log_fn' type-id='fda39aa9' id='e46bd560'/>
    <typedef-decl name='tickprof_sink_fn' type-id='c6f550fd' id='6dca3761'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='1024' id='b316cf0d'>
      <subrange length='16' type-id='f0981eec' id='848d0938'/>
    </array-type-def>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='ea118342' const='yes' id='36f26449'/>
    <pointer-type-def type-id='36f26449' size-in-bits='64' id='e29407d9'/>
    <pointer-type-def type-id='e46bd560' size-in-bits='64' id='931f688b'/>
    <pointer-type-def type-id='6dca3761' size-in-bits='64' id='7edebf82'/>
    <pointer-type-def type-id='f363820f' size-in-bits='64' id='03b81257'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='tickprof_start' mangled-name='tickprof_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_start@@TICKPROF_0.1'>
      <parameter type-id='e29407d9'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_flush' mangled-name='tickprof_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_flush@@TICKPROF_0.1'>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_stop' mangled-name='tickprof_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_stop@@TICKPROF_0.1'>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_suspend' mangled-name='tickprof_suspend' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_suspend@@TICKPROF_0.1'>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_resume' mangled-name='tickprof_resume' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_resume@@TICKPROF_0.1'>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_stats_get' mangled-name='tickprof_stats_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_stats_get@@TICKPROF_0.1'>
      <parameter type-id='03b81257'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_preload_finish_start' mangled-name='tickprof_preload_finish_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_finish_start@@TICKPROF_PRIVATE'>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_preload_before_exit' mangled-name='tickprof_preload_before_exit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_before_exit@@TICKPROF_PRIVATE'>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='c6f550fd'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='f0981eeb'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fda39aa9'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/source/heap/sampler.c' language='LANG_C11'>
    <function-decl name='tickprof_heap_alloc' mangled-name='tickprof_heap_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_heap_alloc@@TICKPROF_0.2'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_heap_free' mangled-name='tickprof_heap_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_heap_free@@TICKPROF_0.2'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/source/locks/sampler.c' language='LANG_C11'>
    <function-decl name='tickprof_lock_wait_begin' mangled-name='tickprof_lock_wait_begin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_lock_wait_begin@@TICKPROF_0.2'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_lock_wait_end' mangled-name='tickprof_lock_wait_end' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_lock_wait_end@@TICKPROF_0.2'>
      <parameter type-id='95e97e5e'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_lock_release' mangled-name='tickprof_lock_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_lock_release@@TICKPROF_0.2'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/source/native/host_hooks.c' language='LANG_C11'>
    <class-decl name='__sigset_t' size-in-bits='1024' is-struct='yes' naming-typedef-id='b9c97942' visibility='default' id='2616147f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='__val' type-id='2bc779e6' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__sigset_t' type-id='2616147f' id='b9c97942'/>
    <typedef-decl name='sigset_t' type-id='b9c97942' id='daf33c64'/>
    <array-type-def dimensions='1' type-id='f0981eec' size-in-bits='1024' id='2bc779e6'>
      <subrange length='16' type-id='f0981eec' id='848d0938'/>
    </array-type-def>
    <qualified-type-def type-id='daf33c64' const='yes' id='f61fb854'/>
    <pointer-type-def type-id='f61fb854' size-in-bits='64' id='f1ef6e5a'/>
    <pointer-type-def type-id='f712e2b7' size-in-bits='64' id='03347643'/>
    <function-decl name='tickprof_preload_wants_threads' mangled-name='tickprof_preload_wants_threads' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_wants_threads@@TICKPROF_PRIVATE'>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_preload_thread_begins' mangled-name='tickprof_preload_thread_begins' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_thread_begins@@TICKPROF_PRIVATE'>
      <parameter type-id='b59d7dce'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_preload_before_sigmask' mangled-name='tickprof_preload_before_sigmask' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_before_sigmask@@TICKPROF_PRIVATE'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='f1ef6e5a'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_preload_after_sigmask' mangled-name='tickprof_preload_after_sigmask' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_after_sigmask@@TICKPROF_PRIVATE'>
      <parameter type-id='95e97e5e'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_preload_before_sigaction' mangled-name='tickprof_preload_before_sigaction' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_before_sigaction@@TICKPROF_PRIVATE'>
      <parameter type-id='95e97e5e'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_preload_before_filter' mangled-name='tickprof_preload_before_filter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_before_filter@@TICKPROF_PRIVATE'>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_preload_hides_handler' mangled-name='tickprof_preload_hides_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_preload_hides_handler@@TICKPROF_PRIVATE'>
      <parameter type-id='03347643'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='f712e2b7'>
      <parameter type-id='95e97e5e'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/source/requests/calls.c' language='LANG_C11'>
    <class-decl name='tickprof_request' size-in-bits='128' is-struct='yes' visibility='default' id='26355dbd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='opaque' type-id='c1c22e6c' visibility='default'/>
      </data-member>
    </class-decl>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='128' id='c1c22e6c'>
      <subrange length='2' type-id='f0981eec' id='52efc4ef'/>
    </array-type-def>
    <function-decl name='tickprof_request_begin' mangled-name='tickprof_request_begin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_request_begin@@TICKPROF_0.2'>
      <parameter type-id='80f4b756'/>
      <return type-id='26355dbd'/>
    </function-decl>
    <function-decl name='tickprof_request_current' mangled-name='tickprof_request_current' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_request_current@@TICKPROF_0.2'>
      <return type-id='26355dbd'/>
    </function-decl>
    <function-decl name='tickprof_request_set_id' mangled-name='tickprof_request_set_id' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_request_set_id@@TICKPROF_0.2'>
      <parameter type-id='26355dbd'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_request_queue' mangled-name='tickprof_request_queue' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_request_queue@@TICKPROF_0.2'>
      <parameter type-id='26355dbd'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_request_resume' mangled-name='tickprof_request_resume' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_request_resume@@TICKPROF_0.2'>
      <parameter type-id='26355dbd'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_request_end' mangled-name='tickprof_request_end' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_request_end@@TICKPROF_0.2'>
      <parameter type-id='26355dbd'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/spans/collector.c' language='LANG_C11'>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='tickprof_collector_opts' size-in-bits='256' is-struct='yes' visibility='default' id='36ad8cfa'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='mode' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='capacity' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='metrics' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='own_metrics' type-id='f7ea489a' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_collector_summary' size-in-bits='192' is-struct='yes' visibility='default' id='1919c854'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='dropped_spans' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='metric_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='metrics' type-id='1cbd0440' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_metric' size-in-bits='576' is-struct='yes' visibility='default' id='a61c4820'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='scale' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='digits' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='unit' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='open' type-id='337eeb75' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='start' type-id='b9b212f5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='end' type-id='dbff155c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='close' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_metric_state' size-in-bits='192' is-struct='yes' visibility='default' id='1cb83e0e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='metric' type-id='19bc0427' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='unavailable' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='caveat' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_span_entry' size-in-bits='512' is-struct='yes' visibility='default' id='914b0e77'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='event' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='span' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='parent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='file' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='line' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='resumed' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='descendants' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='results' type-id='505bed1a' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_span_node' size-in-bits='576' is-struct='yes' visibility='default' id='2096a641'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='parent' type-id='b531c812' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='first_child' type-id='b531c812' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='next_sibling' type-id='b531c812' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='file' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='line' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='calls' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='descendants' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='results' type-id='505bed1a' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <pointer-type-def type-id='4e06ed69' size-in-bits='64' id='337eeb75'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <qualified-type-def type-id='9855505b' const='yes' id='b294629e'/>
    <pointer-type-def type-id='b294629e' size-in-bits='64' id='d397615c'/>
    <qualified-type-def type-id='36ad8cfa' const='yes' id='e23864c1'/>
    <pointer-type-def type-id='e23864c1' size-in-bits='64' id='09c6ddf1'/>
    <qualified-type-def type-id='1919c854' const='yes' id='3927420d'/>
    <pointer-type-def type-id='3927420d' size-in-bits='64' id='1fcd2365'/>
    <qualified-type-def type-id='a61c4820' const='yes' id='20b4dfb7'/>
    <pointer-type-def type-id='20b4dfb7' size-in-bits='64' id='19bc0427'/>
    <qualified-type-def type-id='19bc0427' const='yes' id='75fadd14'/>
    <pointer-type-def type-id='75fadd14' size-in-bits='64' id='f7ea489a'/>
    <qualified-type-def type-id='1cb83e0e' const='yes' id='a0b51bfd'/>
    <pointer-type-def type-id='a0b51bfd' size-in-bits='64' id='d41ad375'/>
    <qualified-type-def type-id='d41ad375' const='yes' id='729292ea'/>
    <pointer-type-def type-id='729292ea' size-in-bits='64' id='1cbd0440'/>
    <qualified-type-def type-id='914b0e77' const='yes' id='6e4fe514'/>
    <pointer-type-def type-id='6e4fe514' size-in-bits='64' id='e5c5e09a'/>
    <qualified-type-def type-id='2096a641' const='yes' id='9340eacc'/>
    <pointer-type-def type-id='9340eacc' size-in-bits='64' id='b531c812'/>
    <pointer-type-def type-id='366b9138' size-in-bits='64' id='cd9320a2'/>
    <pointer-type-def type-id='9855505b' size-in-bits='64' id='c36bd27b'/>
    <pointer-type-def type-id='c36bd27b' size-in-bits='64' id='f3bc1583'/>
    <pointer-type-def type-id='9efbfb11' size-in-bits='64' id='b9b212f5'/>
    <pointer-type-def type-id='dd42ab12' size-in-bits='64' id='dbff155c'/>
    <pointer-type-def type-id='c5c76c9c' size-in-bits='64' id='b7f9d8e6'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='tickprof_collector' is-struct='yes' visibility='default' is-declaration-only='yes' id='9855505b'/>
    <function-decl name='tickprof_collector_create' mangled-name='tickprof_collector_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_create@@TICKPROF_0.1'>
      <parameter type-id='09c6ddf1'/>
      <parameter type-id='f3bc1583'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_destroy' mangled-name='tickprof_collector_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_destroy@@TICKPROF_0.1'>
      <parameter type-id='c36bd27b'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_attach' mangled-name='tickprof_collector_attach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_attach@@TICKPROF_0.1'>
      <parameter type-id='c36bd27b'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_detach' mangled-name='tickprof_collector_detach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_detach@@TICKPROF_0.1'>
      <parameter type-id='c36bd27b'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_pause' mangled-name='tickprof_collector_pause' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_pause@@TICKPROF_0.1'>
      <parameter type-id='c36bd27b'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_resume' mangled-name='tickprof_collector_resume' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_resume@@TICKPROF_0.1'>
      <parameter type-id='c36bd27b'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_drain' mangled-name='tickprof_collector_drain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_drain@@TICKPROF_0.1'>
      <parameter type-id='c36bd27b'/>
      <parameter type-id='cd9320a2'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_tree' mangled-name='tickprof_collector_tree' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_tree@@TICKPROF_0.1'>
      <parameter type-id='d397615c'/>
      <return type-id='b531c812'/>
    </function-decl>
    <function-decl name='tickprof_collector_clear' mangled-name='tickprof_collector_clear' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_clear@@TICKPROF_0.1'>
      <parameter type-id='c36bd27b'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_collector_summary_get' mangled-name='tickprof_collector_summary_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_collector_summary_get@@TICKPROF_0.1'>
      <parameter type-id='d397615c'/>
      <return type-id='1fcd2365'/>
    </function-decl>
    <function-type size-in-bits='64' id='4e06ed69'>
      <parameter type-id='19bc0427'/>
      <parameter type-id='63e171df'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='9efbfb11'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='9da381c4'/>
    </function-type>
    <function-type size-in-bits='64' id='366b9138'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='e5c5e09a'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='dd42ab12'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9da381c4'/>
      <return type-id='9da381c4'/>
    </function-type>
    <function-type size-in-bits='64' id='c5c76c9c'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/symbol/methods.c' language='LANG_C11'>
    <function-decl name='tickprof_method_register' mangled-name='tickprof_method_register' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_method_register@@TICKPROF_0.1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f0981eeb'/>
      <return type-id='a720e5d2'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/thread/fiber.c' language='LANG_C11'>
    <pointer-type-def type-id='5687411e' size-in-bits='64' id='485a0c84'/>
    <pointer-type-def type-id='485a0c84' size-in-bits='64' id='93c1f5ea'/>
    <function-decl name='tickprof_fiber_create' mangled-name='tickprof_fiber_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_fiber_create@@TICKPROF_0.1'>
      <parameter type-id='93c1f5ea'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_fiber_switch' mangled-name='tickprof_fiber_switch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_fiber_switch@@TICKPROF_0.1'>
      <parameter type-id='485a0c84'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_fiber_destroy' mangled-name='tickprof_fiber_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_fiber_destroy@@TICKPROF_0.1'>
      <parameter type-id='485a0c84'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <class-decl name='tickprof_fiber' is-struct='yes' visibility='default' is-declaration-only='yes' id='5687411e'/>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/thread/labels.c' language='LANG_C11'>
    <function-decl name='tickprof_label_set' mangled-name='tickprof_label_set' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_label_set@@TICKPROF_0.1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_label_get' mangled-name='tickprof_label_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_label_get@@TICKPROF_0.1'>
      <parameter type-id='80f4b756'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/thread/push_pop.c' language='LANG_C11'>
    <class-decl name='tickprof_abi_site' size-in-bits='256' is-struct='yes' visibility='default' id='1151c604'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='signature' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='file' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='line' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='id' type-id='a720e5d2' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='tickprof_method_id' type-id='8f92235e' id='a720e5d2'/>
    <pointer-type-def type-id='1151c604' size-in-bits='64' id='4e3c57a2'/>
    <function-decl name='tickprof_abi_push' mangled-name='tickprof_abi_push' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_abi_push@@TICKPROF_0.1'>
      <parameter type-id='9c313c2d'/>
      <return type-id='f0981eeb'/>
    </function-decl>
    <function-decl name='tickprof_abi_enter' mangled-name='tickprof_abi_enter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_abi_enter@@TICKPROF_0.1'>
      <parameter type-id='4e3c57a2'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='f0981eeb'/>
    </function-decl>
    <function-decl name='tickprof_abi_leave' mangled-name='tickprof_abi_leave' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_abi_leave@@TICKPROF_0.1'>
      <parameter type-id='f0981eeb'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_abi_pop_to' mangled-name='tickprof_abi_pop_to' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_abi_pop_to@@TICKPROF_0.1'>
      <parameter type-id='f0981eeb'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/thread/self.c' language='LANG_C11'>
    <class-decl name='tickprof_abi_thread' size-in-bits='65600' is-struct='yes' visibility='default' id='3196813f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='limit' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='frames' type-id='4dee7a71' visibility='default'/>
      </data-member>
    </class-decl>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='65536' id='4dee7a71'>
      <subrange length='1024' type-id='f0981eec' id='c60446f8'/>
    </array-type-def>
    <pointer-type-def type-id='3196813f' size-in-bits='64' id='ba53a507'/>
    <var-decl name='tickprof_abi_self' type-id='ba53a507' mangled-name='tickprof_abi_self' visibility='default' elf-symbol-id='tickprof_abi_self@@TICKPROF_0.1'/>
  </abi-instr>
</abi-corpus>
